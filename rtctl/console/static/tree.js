/** The family of commands. A first child goes on in its parent's row, and a later one opens a row of its own. */

/** @import { History } from "./api" */
import { byId, input, make } from "./dom.js";
import { quantity } from "./format.js";

const [COLUMN, ROW, RADIUS, MARGIN] = [68, 72, 18, 16];
const SHOWN = 200;
const SVG = "http://www.w3.org/2000/svg";

/** @param {History} history @param {string} unit */
export function showTree({ commands, decisions, trials }, unit) {
  const { active, baseline } = decisions[decisions.length - 1];
  const errors = new Map(trials.filter((trial) => trial.valid).map((trial) => [trial.command, trial.rms_error]));
  const tried = new Set(trials.map((trial) => trial.command));
  const shown = commands.filter(({ id }) => id >= commands.length - SHOWN || id === active || id === baseline);
  /** @type {Map<number, {x: number, y: number, taken?: boolean}>} */ const places = new Map();
  let [rows, width, path] = [0, 0, ""];
  const nodes = shown.map(({ id, parent, origin }) => {
    const from = places.get(parent ?? -1);
    const [x, y] = [from ? from.x + COLUMN : MARGIN, from && !from.taken ? from.y : 6 + ROW * rows++];
    places.set(id, { x, y });
    width = Math.max(width, x + COLUMN);
    if (from) {
      from.taken = true;
      const [start, bend] = [from.x + 2 * RADIUS, (from.x + 2 * RADIUS + x) / 2];
      path += `M${start} ${from.y + RADIUS}C${bend} ${from.y + RADIUS} ${bend} ${y + RADIUS} ${x} ${y + RADIUS}`;
    }
    const roles = [id === baseline && "baseline", id === active && "next"].filter(Boolean).join(", ");
    const unscored = tried.has(id) ? "invalid" : "not run";
    const caption = `${errors.has(id) ? quantity(errors.get(id), unit) : unscored}\n${roles}`;
    const node = make("button", { className: "node", title: origin, value: String(id) }, String(id));
    node.append(make("small", {}, caption));
    node.dataset.tone = id === active ? "good" : id === baseline ? "warn" : "";
    Object.assign(node.style, { left: `${x}px`, top: `${y}px` });
    node.onclick = () => {
      input("chosen").value = node.value;
      markChosen();
    };
    return node;
  });
  const links = document.createElementNS(SVG, "svg");
  links.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", path);
  const canvas = make("div", {}, links, ...nodes);
  for (const { style } of [links, canvas]) Object.assign(style, { width: `${width}px`, height: `${ROW * rows}px` });
  byId("tree").replaceChildren(canvas);
  byId("tree").scrollLeft = (places.get(active)?.x ?? 0) - byId("tree").clientWidth / 2;
  markChosen();
}

export function markChosen() {
  for (const node of byId("tree").querySelectorAll("button")) {
    node.ariaPressed = String(node.value === input("chosen").value);
  }
}
