/** Past trials: a list, one to scrub through, and another laid over it. */

/** @import { About, Curves, History, Trial } from "./api" */
import { byId, complain, input, make, write } from "./dom.js";
import { capital, errorUnit, quantity } from "./format.js";
import { ModelPanel } from "./model-panel.js";
import { poseAt, Signals } from "./signals.js";

const PAGE = 100;
/** @type {Curves} */
const NOTHING = { time: [], reference: [], measured: [], feedforward: [], feedback: [], command: [] };

/** @typedef {{index: number, curves: Curves}} Loaded */

export class Past {
  model = new ModelPanel(byId("past-model"));
  #signals = new Signals("past", "No trial is shown");
  /** The one that is shown, and the overlay. @type {(Loaded | null)[]} */ #slots = [null, null];
  #page = 0;
  #channel = 0;
  #hasOpened = false;
  #link;
  #about;
  #history;

  /** @param {import("./link.js").Link} link @param {About} about @param {History} history */
  constructor(link, about, history) {
    this.#link = link;
    this.#about = about;
    this.#history = history;
    input("scrub").oninput = () => this.#scrub();
    byId("earlier").onclick = () => this.#list(this.#page + 1);
    byId("later").onclick = () => this.#list(this.#page - 1);
  }

  /** @param {number} channel */
  show(channel = this.#channel) {
    this.#channel = channel;
    const latest = this.#history.trials.findLast((trial) => trial.valid);
    if (latest && !this.#hasOpened) this.#load(0, latest.index);
    const [shown, overlay] = this.#slots;
    /** @type {[string, Curves] | undefined} */
    const second = overlay ? [`trial ${overlay.index}`, overlay.curves] : undefined;
    this.#signals.draw(this.#about, channel, shown?.curves ?? NOTHING, second);
    this.#list(this.#page);
    this.#scrub();
  }

  /** @param {number} slot @param {number} index */
  async #load(slot, index) {
    this.#hasOpened = true;
    try {
      const isDismissal = slot === 1 && this.#slots[1]?.index === index;
      this.#slots[slot] = isDismissal ? null : { index, curves: await this.#link.ask("trial", { trial: index }) };
      this.show();
    } catch (error) {
      complain(error);
    }
  }

  /** @param {number} page */
  #list(page) {
    const end = this.#history.trials.length - PAGE * page;
    this.#page = page;
    input("earlier").hidden = end <= PAGE;
    input("later").hidden = page === 0;
    const trials = this.#history.trials.slice(Math.max(0, end - PAGE), end).reverse();
    byId("trials").replaceChildren(...trials.flatMap((trial) => this.#rows(trial)));
  }

  /** @param {Trial} trial */
  #rows({ index, command, rms_error, valid, reason }) {
    const buttons = [String(index), "+"].map((label, slot) =>
      make("button", {
        textContent: label,
        ariaLabel: `${slot ? "Overlay" : "Show"} trial ${index}`,
        ariaPressed: String(this.#slots[slot]?.index === index),
        onclick: () => this.#load(slot, index),
      }),
    );
    const cells = [...buttons, String(command), quantity(rms_error, errorUnit(this.#about))];
    const result = write(make("td"), valid ? "Valid" : "Invalid", valid ? "" : "warn");
    const why = reason ? [make("tr", {}, write(make("td", { colSpan: 5 }), capital(reason), "warn"))] : [];
    return [make("tr", {}, ...cells.map((cell) => make("td", {}, cell)), result), ...why];
  }

  #scrub() {
    const [shown, overlay] = this.#slots;
    if (!shown) return;
    const { time, measured, reference } = shown.curves;
    input("scrub").max = String(time.length - 1);
    const at = input("scrub").valueAsNumber;
    for (const plot of this.#signals.plots) plot.moveMark(time[at]);
    const otherAt = overlay?.curves.time.findIndex((moment) => moment >= time[at]) ?? -1;
    this.model.pose(poseAt(measured, at), overlay ? poseAt(overlay.curves.measured, otherAt) : poseAt(reference, at));
    write(byId("shown"), `Trial ${shown.index}${overlay ? `, with trial ${overlay.index}` : ""}`);
    const value = quantity(measured[this.#channel][at], this.#about.channels[this.#channel].unit);
    write(byId("moment"), `measured ${value} at ${time[at].toFixed(3)} s`);
  }
}
