/** What is always in view. */

/** @import { About, State } from "./api" */
import { byId, input, write } from "./dom.js";
import { capital, clock } from "./format.js";

const SILENT_S = 1;

/** @type {Record<string, [tone: string, words: string]>} */
const MODES = {
  disabled: ["", "The motors are off."],
  holding: ["good", "Armed, and holding still."],
  homing: ["busy", "Moving to the start."],
  running: ["busy", "Running."],
  stopping: ["warn", "Coming to a stop."],
  faulted: ["bad", ""],
  logbook: ["", "No rig is attached. This is a record of past trials."],
};

/** @param {About} about */
export function showIdentity(about) {
  const words = about.simulated ? "SIMULATED" : "REAL HARDWARE";
  write(byId("nature"), words, about.simulated ? "busy" : "warn").hidden = about.simulated === null;
  write(byId("experiment"), about.experiment);
  write(byId("logbook"), about.logbook);
  write(byId("count-label"), about.continuous ? "Cycles" : "Trials");
  write(byId("ghost-key"), about.continuous ? "A sketch of the joint" : "The reference is the blue ghost");
  document.title = `${about.experiment} · rtctl`;
}

/** @param {import("./link.js").Link} link */
export function showBanner(link) {
  const state = link.state;
  if (!state) return;
  const lost = `The service has been silent for ${Math.ceil(link.silence)} s. Its last mode was “${state.mode}”.`;
  const [mode, tone, words] = link.isFresh ? [state.mode, ...situation(state)] : ["No link", "warn", lost];
  write(byId("mode"), capital(mode));
  write(byId("status"), words);
  byId("banner").dataset.tone = tone;
  input("stop").disabled = state.mode === "logbook";
  write(byId("stop-hint"), state.mode === "logbook" ? "No rig is attached" : "Esc or Space");
  document.body.classList.toggle("stale", !link.isFresh || (state.health?.silent_s ?? 0) > SILENT_S);
  document.body.classList.toggle("asking", state.question?.kind === "update");
}

/** @param {State} state @returns {[tone: string, words: string]} */
function situation(state) {
  const [tone, words] = MODES[state.mode];
  const { question, activity, visit, wanted = 0, done = 0 } = state;
  if (state.fault) return ["bad", `Fault: ${state.fault}.${state.message ? ` ${capital(state.message)}.` : ""}`];
  if (question?.kind === "update") return ["warn", `Approve or reject the update from trial ${question.trial}.`];
  if (question) return ["warn", `Enter the measured outcome of trial ${question.trial}.`];
  if (state.message) return ["warn", `${capital(state.message)}.`];
  if (visit?.rest_left_s && state.mode !== "running")
    return [tone, `The participant rests for another ${clock(Math.ceil(visit.rest_left_s))}.`];
  if (activity && state.health?.stop_tested === false)
    return ["warn", "Have the participant press their stop once, and release it."];
  if (!wanted || state.mode === "stopping") return [tone, words];
  const count = `${Math.min(done, wanted)} of ${wanted} done${state.paused ? ", and no more will start" : ""}`;
  return [tone, `${activity === "learning" ? "Learning from the last trial." : words} ${count}.`];
}
