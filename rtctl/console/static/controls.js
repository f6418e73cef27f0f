/** The buttons. One that cannot be used stays in place, and says why. */

/** @import { Link } from "./link.js" */
import { byId, complain, input, write } from "./dom.js";

/** Each button's action. @type {Record<string, string>} */
const ACTIONS = {
  arm: "arm",
  reset: "reset",
  "run-one": "run",
  "run-several": "run",
  pause: "pause",
  approve: "approve",
  reject: "reject",
  rollback: "rollback",
  promote: "promote",
  review: "review",
};

/** @param {Link} link */
const holdsControl = (link) => link.state?.controller === link.name;

/** @param {Link} link @param {string} id */
function refusal(link, id) {
  const state = link.state;
  if (!state || !link.isFresh) return "Not connected";
  if (state.mode === "logbook") return "No rig is attached";
  if (id === "note") return null;
  if (state.controller && !holdsControl(link)) return id === "control" ? "Another client has control" : "Only watching";
  if (id === "control") return null;
  return holdsControl(link) ? state.refusals[ACTIONS[id] ?? id] : "Take control first";
}

/** Null if a field is not filled in properly, which the browser then says. @param {Link} link @param {string} id */
function details(link, id) {
  const field = (/** @type {string} */ key, /** @type {string} */ name) =>
    input(name).reportValidity() ? { [key]: input(name).valueAsNumber } : null;
  if (id === "run-several") return field("trials", "count");
  if (id === "rollback" || id === "promote") return field("command", "chosen");
  if (id === "approve" || id === "reject") return { trial: link.state?.question?.trial };
  return id === "review" ? { on: !link.state?.review } : {};
}

/** @param {Link} link */
export function wireControls(link) {
  /** Resolves to whether it was accepted. @param {string} id @param {string} action @param {object | null} more */
  const attempt = async (id, action, more) => {
    try {
      const reason = refusal(link, id);
      if (reason) throw new Error(reason);
      if (more) await link.ask(action, more);
      return more !== null;
    } catch (error) {
      complain(error);
      return false;
    }
  };
  /** @param {string} id @param {string} field @param {(text: string) => object | null} read */
  const wireForm = (id, field, read) =>
    byId(id).addEventListener("submit", async (event) => {
      event.preventDefault();
      if (await attempt(id, id, read(input(field).value))) input(field).value = "";
    });
  for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = () => attempt(id, action, details(link, id));
  byId("control").onclick = () => attempt("control", holdsControl(link) ? "release_control" : "take_control", {});
  wireForm("note", "note-text", (text) => ({ text }));
  wireForm("outcome", "outcome-values", (text) => {
    const words = text.trim().split(/\s+/);
    const odd = words.find((word) => !word || !Number.isFinite(Number(word)));
    if (odd === undefined) return { trial: link.state?.question?.trial, values: words.map(Number) };
    complain(`“${odd}” is not a number. Write decimals with a point, and put spaces between numbers.`);
    return null;
  });
}

/** @param {Link} link */
export function showControls(link) {
  const [state, chosen] = [link.state, input("chosen").value];
  /** @type {Record<string, string>} */
  const hints = { rollback: `to command ${chosen}`, promote: `of command ${chosen}`, review: "before each update" };
  /** @type {Record<string, string>} */
  const labels = {
    control: holdsControl(link) ? "Give up control" : "Take control",
    review: `Ask first: ${state?.review ? "on" : "off"}`,
  };
  for (const id of ["control", ...Object.keys(ACTIONS)]) {
    const [button, reason] = [byId(id), refusal(link, id)];
    const [label, caption] = /** @type {HTMLElement[]} */ ([...button.children]);
    if (button.ariaDisabled !== String(Boolean(reason))) button.ariaDisabled = String(Boolean(reason));
    if (labels[id]) write(label, labels[id]);
    write(caption, reason ?? hints[id] ?? "");
  }
  const hasRig = link.isFresh && state?.mode !== "logbook";
  byId("tree-hint").hidden = !holdsControl(link);
  write(byId("role"), !hasRig ? "" : holdsControl(link) ? "You are in control" : "Watching");
  input("note-add").disabled = refusal(link, "note") !== null;
  input("note-text").placeholder = refusal(link, "note") ?? "What happened?";
  const question = state?.question;
  byId("outcome").hidden = question?.kind !== "outcome";
  if (question?.kind !== "outcome") return;
  input("outcome-values").placeholder = question.count > 1 ? `${question.count} numbers, with spaces` : "One number";
}
