/** STOP acts on the press, not the release, and goes two ways in case the socket is down. */

import { byId, complain } from "./dom.js";
import { token } from "./link.js";

const ANSWER_MS = 3000;

/** @param {import("./link.js").Link} link */
export function wireStop(link) {
  const post = async () => {
    const options = { method: "POST", signal: AbortSignal.timeout(ANSWER_MS) };
    if (!(await fetch(`/stop?${new URLSearchParams({ token })}`, options)).ok) throw new Error("refused");
  };
  const stop = () => {
    const bySocket = link.ask("stop");
    const inTime = new Promise((_, reject) => setTimeout(reject, ANSWER_MS));
    Promise.race([Promise.any([bySocket, post()]), inTime]).catch(() =>
      complain("STOP was not confirmed. Use the rig's own stop, or run `rtctl stop`."),
    );
  };
  byId("stop").addEventListener("pointerdown", stop);
  byId("stop").addEventListener("click", (event) => event.detail === 0 && stop());
  const isStopKey = (/** @type {KeyboardEvent} */ event) =>
    event.key === "Escape" ||
    (event.key === " " && !(event.target instanceof HTMLInputElement && event.target.type === "text"));
  for (const kind of /** @type {const} */ (["keydown", "keyup"])) {
    addEventListener(
      kind,
      (event) => {
        if (!isStopKey(event)) return;
        event.preventDefault(); // or Space would also press the button that has the focus
        if (kind === "keydown" && !event.repeat) stop();
      },
      { capture: true },
    );
  }
}
