/** One joint's three plots, for the live stream and for past trials. */

/** @import { About, Curves, Values } from "./api" */
/** @import { Line } from "./plot.js" */
import { byId } from "./dom.js";
import { INK, Plot } from "./plot.js";

/** @param {Curves} curves @param {number} channel */
function error(curves, channel) {
  const measured = curves.measured[channel] ?? [];
  return (curves.reference[channel] ?? []).map((wanted, at) => {
    const value = measured[at];
    return wanted === null || value === null ? null : wanted - value;
  });
}

/** `values` at the times of another trial. @param {number[]} times @param {number[]} own @param {Values} values */
function retime(times, own, values) {
  let at = 0;
  return times.map((time) => {
    while (at < own.length - 2 && own[at + 1] < time) at++;
    const [before, after, part] = [values[at], values[at + 1], (time - own[at]) / (own[at + 1] - own[at])];
    return before == null || after == null || part < -1 || part > 1 ? null : before + part * (after - before);
  });
}

export class Signals {
  /** @param {string} view @param {string} vacant */
  constructor(view, vacant) {
    this.plots = ["tracking", "error", "effort"].map((name) => new Plot(byId(`${view}-${name}`), { vacant }));
  }

  /** @param {About} about @param {number} channel @param {Curves} curves @param {[string, Curves]} [overlay] */
  draw(about, channel, curves, overlay) {
    const { unit } = about.channels[channel];
    const drive = about.commands.findIndex((command) => command.channel === channel);
    const command = about.commands[drive];
    const [time, errors] = [curves.time, error(curves, channel)];
    [this.plots[0].unit, this.plots[1].unit, this.plots[2].unit] = [unit, unit, command?.unit ?? ""];
    /** @param {(curves: Curves) => Values} pick @returns {[Line, Values][]} */
    const other = (pick) =>
      overlay ? [[{ label: overlay[0], ink: INK.violet }, retime(time, overlay[1].time, pick(overlay[1]))]] : [];
    this.plots[0].draw("Tracking", time, [
      ...other((second) => second.measured[channel]),
      [{ label: "measured", ink: INK.blue }, curves.measured[channel] ?? []],
      [{ label: "reference", ink: INK.pale, dashed: true }, curves.reference[channel] ?? []],
    ]);
    this.plots[1].draw("Error", errors.some((value) => value !== null) ? time : [], [
      ...other((second) => error(second, channel)),
      [{ ink: INK.blue }, errors],
    ]);
    if (!command) return this.plots[2].draw("This joint has no motor", [], []);
    this.plots[2].draw(command.unit === "N m" ? "Torque" : "Command", time, [
      ...other((second) => second.feedforward[drive]),
      [{ label: "feedback", ink: INK.amber }, curves.feedback[drive] ?? []],
      [{ label: "feedforward", ink: INK.green }, curves.feedforward[drive] ?? []],
      [{ label: "limits", ink: INK.red, dashed: true }, time.map(() => command.upper)],
      [{ ink: INK.red, dashed: true }, time.map(() => command.lower)],
    ]);
  }
}

/** @param {Values[]} channels @param {number} at */
export const poseAt = (channels, at) => channels.map((values) => values.at(at) ?? null);
