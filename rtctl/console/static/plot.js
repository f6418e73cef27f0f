/** A panel with a title, a key and a uPlot that fills it. */

/** @import { Values } from "./api" */
import { make, write } from "./dom.js";
import { quantity } from "./format.js";
import uPlot from "./vendor/uplot.min.js";

/** @typedef {{label?: string, ink: string, dashed?: boolean, dots?: boolean, joined?: boolean}} Line */
/** @typedef {{log?: boolean, whole?: boolean, x?: string, y?: (value: number) => string, vacant?: string}} Style */

export const INK = {
  blue: "#4cc2ff",
  amber: "#ffbe4d",
  green: "#4ad295",
  red: "#ff6b6b",
  violet: "#d59bff",
  pale: "#c9d3e0",
  faint: "#55647c",
};
const AXIS = { stroke: "#93a0b4", font: "10px Inter, system-ui, sans-serif", ticks: { show: false }, gap: 3 };
const NARROWEST = 0.08; // a vertical axis's span, over the size of its values
const GRID = { stroke: "#212a38", width: 1 };

export class Plot {
  /** Of the vertical axis. */ unit = "";
  /** A vertical line. @type {number | null} */ mark = null;
  #title = make("b");
  #key = make("span", { className: "key" });
  #vacancy = make("p");
  #body = make("div", { className: "body" }, this.#vacancy);
  /** @type {uPlot | null} */ #plot = null;
  #lines = "";
  #style;

  /** @param {HTMLElement} panel @param {Style} style */
  constructor(panel, style = {}) {
    this.#style = style;
    panel.replaceChildren(make("h2", {}, this.#title, this.#key), this.#body);
    new ResizeObserver(() => this.#body.clientWidth && this.#plot?.setSize(this.#size)).observe(this.#body);
  }

  get #size() {
    return { width: this.#body.clientWidth || 300, height: this.#body.clientHeight || 150 };
  }

  /** @param {string} title @param {number[]} x @param {[Line, Values][]} curves */
  draw(title, x, curves) {
    write(this.#title, title);
    write(this.#vacancy, this.#style.vacant ?? "").hidden = x.length > 0;
    this.#body.classList.toggle("vacant", x.length === 0);
    const lines = curves.map(([line]) => line);
    if (JSON.stringify(lines) !== this.#lines) this.#build(lines);
    this.#plot?.setData([x, ...curves.map(([, values]) => values)]);
  }

  /** @param {number | null} x */
  moveMark(x) {
    this.mark = x;
    this.#plot?.redraw(false);
  }

  /** @param {Line[]} lines */
  #build(lines) {
    this.#lines = JSON.stringify(lines);
    this.#plot?.destroy();
    this.#plot = new uPlot(this.#options(lines), [[], ...lines.map(() => [])], this.#body);
    this.#key.replaceChildren();
    for (const line of lines) {
      if (line.label) this.#key.appendChild(make("span", {}, line.label)).style.setProperty("--ink", line.ink);
    }
  }

  /** @param {Line[]} lines @returns {uPlot.Options} */
  #options(lines) {
    const { log, whole, x = " s", y = (value) => quantity(value, this.unit) } = this.#style;
    /** @type {uPlot.Scale} */
    const counted = { range: (plot) => [-0.4, Math.max(plot.data[0].length - 1, 4) + 0.4] };
    const steps = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 1e5, 1e6];
    return {
      ...this.#size,
      padding: [8, 12, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false } },
      scales: {
        x: { time: false, ...(whole ? counted : {}) },
        y: log ? { distr: 3, range: wholeDecades } : { range: legible },
      },
      axes: [
        { ...AXIS, grid: GRID, size: 20, values: (_, at) => at.map((n) => n + x), ...(whole ? { incrs: steps } : {}) },
        {
          ...AXIS,
          grid: GRID,
          size: 58,
          space: 22,
          values: (_, at) => at.map((value) => (value === null ? "" : y(value))),
          ...(log ? { splits: (_, __, low, high) => decades(low, high), filter: (_, at) => at } : {}),
        },
      ],
      series: [{}, ...lines.map(series)],
      hooks: { draw: [(plot) => this.#drawMark(plot)] },
    };
  }

  /** @param {uPlot} plot */
  #drawMark(plot) {
    if (this.mark === null) return;
    plot.ctx.fillStyle = INK.pale;
    plot.ctx.fillRect(Math.round(plot.valToPos(this.mark, "x", true)), plot.bbox.top, 1, plot.bbox.height);
  }
}

/** @param {Line} line @returns {uPlot.Series} */
function series(line) {
  return {
    stroke: line.ink,
    width: line.dashed ? 1 : 1.5,
    dash: line.dashed ? [5, 4] : [],
    spanGaps: line.joined !== undefined,
    points: { show: Boolean(line.dots), size: 5, fill: line.ink },
    ...(line.joined === false ? { paths: () => null } : {}),
  };
}

/** Wide enough that labels of three digits differ. @type {uPlot.Range.Function} */
function legible(_, low, high) {
  if (low === null) return [null, null];
  const lack = Math.max(0, NARROWEST * Math.abs(high) - (high - low));
  return uPlot.rangeNum(low - lack / 2, high + lack / 2, 0.1, true);
}

/** @type {uPlot.Range.Function} */
const wholeDecades = (_, low, high) => (low === null ? [null, null] : uPlot.rangeLog(low, high, 10, true));

/** @param {number} low @param {number} high */
function decades(low, high) {
  const first = Math.ceil(Math.log10(low) - 1e-9);
  const count = Math.max(1, Math.floor(Math.log10(high) + 1e-9) - first + 1);
  const powers = Array.from({ length: count }, (_, index) => 10 ** (first + index));
  const between = [powers[0] / 10, ...powers].flatMap((power) => [2 * power, 5 * power]);
  return count > 2 ? powers : [...powers, ...between].filter((value) => value >= low && value <= high);
}
