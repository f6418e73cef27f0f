/** The connection to the service. Nothing is queued: a request goes now or never. */

/** @import { Frame, State } from "./api" */

const RETRY_MS = 500;
const HEARTBEAT_MS = 150;
const NAME_TAKEN = 4001;
const STALE_SHARE = 1 / 3; // of the service's patience

export const token = new URLSearchParams(location.search).get("token") ?? "";

export class Link {
  /** @type {State | null} */ state = null;
  /** It outlives a reload, and so does control. */
  name = sessionStorage.getItem("client") ?? crypto.randomUUID();
  onOpen = () => {};
  /** @type {(state: State, frame: Frame | null) => void} */ onFrame = () => {};
  /** @type {WebSocket | null} */ #socket = null;
  /** @type {Map<number, PromiseWithResolvers<unknown>>} */ #waiting = new Map();
  #asked = 0;
  #heard = 0;
  #beaten = 0;
  #greeted = false;

  get silence() {
    return (performance.now() - this.#heard) / 1000;
  }

  get isFresh() {
    return this.#isOpen && this.#greeted && this.silence < STALE_SHARE * (this.state?.patience_s ?? 9);
  }

  get #isOpen() {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  connect() {
    sessionStorage.setItem("client", this.name);
    this.#socket = new WebSocket(`ws://${location.host}/socket?${new URLSearchParams({ token, client: this.name })}`);
    this.#socket.onmessage = (event) => this.#receive(JSON.parse(event.data));
    this.#socket.onclose = (event) => {
      if (event.code === NAME_TAKEN) this.name = crypto.randomUUID();
      for (const request of this.#waiting.values()) request.reject(new Error("The connection was lost"));
      this.#waiting.clear();
      this.#greeted = false;
      setTimeout(() => this.connect(), RETRY_MS);
    };
  }

  /** @template Answer @param {string} action @param {object} details @returns {Promise<Answer>} */
  ask(action, details = {}) {
    if (!this.#isOpen) return Promise.reject(new Error("Not connected, so nothing was sent"));
    const request = Promise.withResolvers();
    this.#waiting.set(++this.#asked, request);
    this.#send(action, { ...details, id: this.#asked });
    return /** @type {Promise<Answer>} */ (request.promise);
  }

  /** @param {string} action @param {object} details */
  #send(action, details = {}) {
    this.#socket?.send(JSON.stringify({ do: action, client: this.name, seen: this.state?.stamp ?? 0, ...details }));
  }

  /** @param {{id: number, result?: unknown, error?: string, state?: State, frame: Frame | null}} message */
  #receive(message) {
    if (message.state) return this.#follow(message.state, message.frame);
    const request = this.#waiting.get(message.id);
    this.#waiting.delete(message.id);
    if (message.error === undefined) request?.resolve(message.result);
    else request?.reject(new Error(message.error));
  }

  /**
   * Heartbeats answer frames, because a browser slows the timers of a tab that is in the background.
   * @param {State} state @param {Frame | null} frame
   */
  #follow(state, frame) {
    this.state = state;
    this.#heard = performance.now();
    if (1000 * state.stamp - this.#beaten > HEARTBEAT_MS || !this.#greeted) {
      this.#beaten = 1000 * state.stamp;
      this.#send("heartbeat");
    }
    if (!this.#greeted) {
      this.#greeted = true;
      this.onOpen();
    }
    this.onFrame(state, frame);
  }
}
