const PREFIXES = ["n", "µ", "m", "", "k"];

/** Three digits and an SI prefix. @param {number | null | undefined} value @param {string} unit */
export function quantity(value, unit = "") {
  if (value == null) return "–";
  const rounded = Number(value.toPrecision(3));
  const power = rounded ? Math.max(-3, Math.min(1, Math.floor(Math.log10(Math.abs(rounded)) / 3))) : 0;
  if (power === -1 && Math.abs(rounded) >= 0.1) return `${rounded} ${unit}`.trim();
  return `${Number((rounded / 1000 ** power).toPrecision(3))} ${PREFIXES[power + 3]}${unit}`.trim();
}

/** @param {number} share */
export const percent = (share) => `${share > 0 && share < 0.005 ? "< 1" : Math.round(100 * share)} %`;

/** @param {number} seconds */
export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The unit of an error over all joints, if they share one. @param {import("./api").About} about */
export function errorUnit(about) {
  const units = new Set(about.channels.filter((channel) => channel.tracked).map((channel) => channel.unit));
  return units.size === 1 ? [...units][0] : "";
}
