/** Builds the page from text nodes only, so nothing that a user wrote can become markup. */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const input = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Touches the page only if something differs. @param {HTMLElement} element @param {string} text @param {string} tone */
export function write(element, text, tone = "") {
  if (element.textContent !== text) element.textContent = text;
  if ((element.dataset.tone ?? "") !== tone) element.dataset.tone = tone;
  return element;
}

/** @param {HTMLElement} list @param {string[][]} rows Each has a term, a value and perhaps a tone. */
export function describe(list, rows) {
  const summary = JSON.stringify(rows);
  if (list.dataset.rows === summary) return;
  list.dataset.rows = summary;
  list.replaceChildren(
    ...rows.map(([term, value, tone]) => make("div", {}, make("dt", {}, term), write(make("dd"), value, tone))),
  );
}

let toastTimer = 0;

/** @param {unknown} trouble */
export function complain(trouble) {
  const toast = write(byId("toast"), trouble instanceof Error ? trouble.message : String(trouble));
  toast.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.toggleAttribute("hidden", true), 6000);
}
