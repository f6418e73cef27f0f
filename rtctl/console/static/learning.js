/** Between trials: the error so far, the latest change and what the gate said of it. */

/** @import { About, Change, Figures, History, Question, Trial, Values } from "./api" */
/** @import { Line } from "./plot.js" */
import { byId, describe, make, write } from "./dom.js";
import { capital, errorUnit, percent, quantity } from "./format.js";
import { INK, Plot } from "./plot.js";

/** @type {Record<string, string>} */
const TONES = { accepted: "good", shrunk: "warn", rejected: "bad", declined: "warn", rollback: "warn" };

export class Learning {
  #progress = new Plot(byId("progress"), { log: true, whole: true, x: "", vacant: "No trial has run yet" });
  #change = new Plot(byId("change"), { y: percent, vacant: "The first command has no parent" });

  /** @param {About} about @param {History} history */
  drawProgress(about, { trials, decisions }) {
    const figures = new Map(
      decisions.filter((one) => one.figures.achieved_error).map((one) => [one.trial, one.figures]),
    );
    const figure = (/** @type {string} */ name) => trials.map((trial) => figures.get(trial.index)?.[name] || null);
    const errors = (/** @type {boolean} */ valid) =>
      trials.map((one) => (one.valid === valid && one.rms_error) || null);
    /** @type {[Line, Values][]} */
    const curves = [
      [{ label: "measured", ink: INK.blue, dots: trials.length < 200, joined: true }, errors(true)],
      [{ label: "filtered", ink: INK.green, joined: true }, figure("achieved_error")],
      [{ label: "noise floor", ink: INK.amber, dashed: true, joined: true }, figure("noise_floor")],
      [{ label: "sensor noise", ink: INK.amber, dashed: true }, trials.map(() => about.sensor_noise)],
      [{ label: "invalid", ink: INK.red, dots: true, joined: false }, errors(false)],
    ];
    const shown = curves.filter(([, values]) => values.some(Boolean));
    const title = `Error by ${about.continuous ? "cycle" : "trial"}`;
    this.#progress.unit = errorUnit(about);
    this.#progress.draw(title, shown.length ? trials.map((trial) => trial.index) : [], shown);
  }

  /** @param {About} about @param {number} channel @param {string} title @param {Change | null} change */
  drawChange(about, channel, title, change) {
    const { time, shares } = change ?? { time: [], shares: [] };
    const drive = about.commands.findIndex((command) => command.channel === channel);
    /** @type {[Line, Values][]} */
    const others = shares.filter((_, index) => index !== drive).map((values) => [{ ink: INK.faint }, values]);
    /** @type {[Line, Values][]} */
    const own = shares[drive] ? [[{ label: about.channels[channel].name, ink: INK.blue }, shares[drive]]] : [];
    this.#change.draw(title, time, [
      ...others,
      ...own,
      [{ label: "trust region", ink: INK.red, dashed: true }, time.map(() => 1)],
      [{ ink: INK.red, dashed: true }, time.map(() => -1)],
    ]);
  }

  /** @param {About} about @param {History} history @param {Question | null | undefined} question */
  showVerdict(about, { trials, decisions }, question) {
    const pending = question?.kind === "update" ? { ...question, kind: question.verdict } : null;
    const decision = pending ?? decisions.at(-1);
    if (!decision) return;
    const words = `${capital(decision.kind)}${pending ? ", awaits you" : ""}`;
    write(byId("verdict"), words, TONES[decision.kind]).hidden = false;
    const trial = decision.trial === null ? undefined : trials[decision.trial];
    describe(byId("figures"), trial ? rows(trial, decision.figures, errorUnit(about)) : []);
    const reasons = decision.kind === "baseline" ? ["no update has been proposed yet"] : decision.reasons;
    byId("reasons").replaceChildren(...reasons.map((reason) => make("li", {}, capital(reason))));
  }
}

/** @param {Trial} trial @param {Figures} figures @param {string} unit */
function rows({ index, rms_error, metrics }, figures, unit) {
  const { alignment, duration_s, leg } = metrics;
  const [now, next] = [figures.achieved_error, figures.predicted_error].map((error) => quantity(error, unit));
  const unwarped = leg ? `${leg} leg's event, ${duration_s?.toFixed(2)} s cycle` : "on the clock";
  const warp = alignment && `shift ${quantity(alignment.shift_s, "s")}, tempo ${alignment.tempo.toFixed(3)}`;
  return [
    [`Error of ${leg ? "cycle" : "trial"} ${index}`, quantity(rms_error, unit)],
    ...(figures.predicted_error == null ? [] : [["Forecast, filtered", `${now} → ${next}`]]),
    ...(figures.step_share == null ? [] : [["Trust region used", percent(figures.step_share)]]),
    ["Alignment", warp ?? unwarped],
    ...(alignment ? [["Error, unaligned", quantity(metrics.unaligned_rms_error, unit)]] : []),
  ];
}
