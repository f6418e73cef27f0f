/** The last seconds of the stream. */

/** @import { About, Frame } from "./api" */
import { byId } from "./dom.js";
import { quantity } from "./format.js";
import { ModelPanel } from "./model-panel.js";
import { INK, Plot } from "./plot.js";
import { poseAt, Signals } from "./signals.js";

const WINDOW_S = 8;

export class Live {
  model = new ModelPanel(byId("live-model"));
  /** @type {Frame[]} */ #frames = [];
  #signals = new Signals("live", "Nothing is being tracked");
  #timing = new Plot(byId("timing"), { log: true, y: (value) => quantity(value, "s") });
  #drawn = "";

  /** @param {Frame} frame */
  add(frame) {
    this.#frames.push(frame);
    while (this.#frames[0].time[0] < frame.time[0] - WINDOW_S) this.#frames.shift();
  }

  /** What went by before the page was open. @param {Frame[]} frames */
  backfill(frames) {
    const end = frames.at(-1)?.time[0] ?? Number.NEGATIVE_INFINITY;
    this.#frames = [...frames, ...this.#frames.filter((frame) => frame.time[0] > end)];
  }

  /** @param {About} about @param {number} channel */
  draw(about, channel) {
    const frames = this.#frames;
    const last = frames.at(-1);
    const subject = `${last?.time[0]} ${channel}`;
    if (!last || subject === this.#drawn) return;
    this.#drawn = subject;
    const time = frames.flatMap((frame) => frame.time).map((moment) => moment - last.time[0]);
    const drive = about.commands.findIndex((command) => command.channel === channel);
    const join = (/** @type {"reference" | "measured" | "feedforward" | "feedback"} */ name, index = channel) =>
      last[name].map((_, each) => (each === index ? frames.flatMap((frame) => frame[name][each]) : []));
    const efforts = { feedforward: join("feedforward", drive), feedback: join("feedback", drive), command: [] };
    this.#signals.draw(about, channel, { time, reference: join("reference"), measured: join("measured"), ...efforts });
    const positive = (/** @type {"round_trip" | "interval"} */ name) =>
      frames.flatMap((frame) => frame[name]).map((value) => (value && value > 0 ? value : null));
    this.#timing.draw("Loop timing", time, [
      [{ label: "round trip", ink: INK.blue }, positive("round_trip")],
      [{ label: "period", ink: INK.green }, positive("interval")],
      [{ label: "watchdog", ink: INK.red, dashed: true }, time.map(() => about.watchdog_s)],
    ]);
    this.model.pose(poseAt(last.measured, -1), poseAt(last.reference, -1));
  }
}
