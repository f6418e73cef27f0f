/** The two tabs, kept up to date with the logbook. */

/** @import { About, Change, History, Model, State } from "./api" */
import { byId, complain, input, make, write } from "./dom.js";
import { errorUnit } from "./format.js";
import { Learning } from "./learning.js";
import { Past } from "./past.js";
import { showPlant } from "./plant.js";
import { showNotes } from "./readouts.js";
import { markChosen, showTree } from "./tree.js";

const TABS = ["live", "past", "plant"];

export class Views {
  /** @type {History} */ #history = { trials: [], decisions: [], commands: [], notes: [] };
  /** @type {[title: string, change: Change | null]} */ #change = ["Last change", null];
  #learning = new Learning();
  #known = "";
  #isFetching = false;
  #tab = "live";
  #channel = 0;
  #link;
  #about;
  #live;
  #past;

  /** @param {import("./link.js").Link} link @param {About} about @param {import("./live.js").Live} live */
  constructor(link, about, live) {
    this.#link = link;
    this.#about = about;
    this.#live = live;
    this.#past = new Past(link, about, this.#history);
    const readOnly = link.state?.mode === "logbook";
    document.body.classList.toggle("readonly", readOnly);
    write(byId("tab-live"), readOnly ? "Learning" : "Live");
    for (const tab of TABS) byId(`tab-${tab}`).onclick = () => this.#choose(tab, this.#channel);
    for (const [index, { name, tracked }] of about.channels.entries()) {
      const onclick = () => this.#choose(this.#tab, index);
      if (tracked) byId("channels").append(make("button", { value: String(index), onclick }, name));
    }
    input("chosen").oninput = markChosen;
    const channel = Number(sessionStorage.getItem("channel"));
    const tab = sessionStorage.getItem("tab") ?? (readOnly ? "past" : "live");
    this.#choose(tab, about.channels[channel]?.tracked ? channel : 0);
  }

  /** @param {State} state */
  draw(state) {
    if (this.#tab === "live") this.#live.draw(this.#about, this.#channel);
    const revision = `${state.revision} ${state.question?.kind} ${state.question?.trial}`;
    if (revision === this.#known || this.#isFetching || !this.#link.isFresh) return;
    this.#isFetching = true;
    this.#known = revision;
    this.#fetch(state)
      .catch((error) => {
        if (this.#link.isFresh) complain(error);
        else this.#known = "";
      })
      .finally(() => {
        this.#isFetching = false;
      });
  }

  /** @param {State} state */
  async #fetch(state) {
    const [link, history] = [this.#link, this.#history];
    const parts = /** @type {const} */ (["trials", "decisions", "commands", "notes"]);
    const known = Object.fromEntries(parts.map((part) => [part, history[part].length]));
    /** @type {History} */ const news = await link.ask("history", { known });
    for (const part of parts) Object.assign(history, { [part]: [...history[part], ...news[part]] });
    const { active, baseline } = history.decisions[history.decisions.length - 1];
    write(byId("pointers"), `next ${active}, baseline ${baseline}`);
    const isAsked = state.question?.kind === "update";
    if (isAsked) this.#change = ["Proposed change", await link.ask("proposal")];
    else this.#change = [`Change in command ${active}`, active ? await link.ask("change", { command: active }) : null];
    showNotes(history.notes);
    showPlant(await link.ask("plant"));
    this.#choose(isAsked ? "live" : this.#tab, this.#channel);
  }

  /** @param {string} tab @param {number} channel */
  #choose(tab, channel) {
    this.#tab = tab;
    this.#channel = channel;
    sessionStorage.setItem("tab", tab);
    sessionStorage.setItem("channel", String(channel));
    for (const name of TABS) {
      byId(name).hidden = name !== tab;
      byId(`tab-${name}`).ariaPressed = String(name === tab);
    }
    for (const button of byId("channels").querySelectorAll("button")) {
      button.ariaPressed = String(Number(button.value) === channel);
    }
    if (tab === "plant") return;
    const fetchModel = () => /** @type {Promise<Model>} */ (this.#link.ask("scene"));
    const [about, history] = [this.#about, this.#history];
    if (tab === "past") {
      this.#past.model.open(fetchModel);
      this.#past.show(channel);
      if (history.decisions.length) showTree(history, errorUnit(about));
      return;
    }
    if (this.#link.state?.health) this.#live.model.open(fetchModel);
    this.#learning.drawProgress(about, history);
    this.#learning.drawChange(about, channel, ...this.#change);
    this.#learning.showVerdict(about, history, this.#link.state?.question);
  }
}
