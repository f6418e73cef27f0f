/** What `rtctl investigate`, or `rtctl identify --keep`, has found out about the plant. */

/** @import { Section } from "./api" */
import { byId, make } from "./dom.js";

/** The tab is there only once there is something to show. @param {Section[]} sections */
export function showPlant(sections) {
  byId("tab-plant").hidden = !sections.length;
  byId("findings").replaceChildren(
    ...sections.flatMap(({ title, lines, cells }) => [
      make("h2", {}, title),
      ...lines.map((line) => make("p", {}, line)),
      make("table", {}, ...cells.map((row, index) => make("tr", {}, ...row.map(cellOf(index ? "td" : "th"))))),
    ]),
  );
}

/** @param {"td" | "th"} tag */
const cellOf = (tag) => (/** @type {string} */ text) => make(tag, {}, text);
