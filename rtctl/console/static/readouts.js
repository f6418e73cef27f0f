/** The driver's health, the participant's standing and the notes. */

/** @import { Health, History, Visit } from "./api" */
import { byId, describe, make, write } from "./dom.js";
import { capital, clock, percent } from "./format.js";

const WARM = 0.5; // of a motor's heat budget

/** @param {Health} health */
export function showHealth(health) {
  const silent = health.silent_s > 1;
  describe(byId("health"), [
    ["Samples", silent ? `none for ${Math.floor(health.silent_s)} s` : "arriving", silent ? "bad" : "good"],
    ["Drive", health.drive],
    ["Skipped ticks", String(health.skipped_ticks), health.skipped_ticks ? "warn" : ""],
    ["Heat budget", percent(health.heat), health.heat > WARM ? "warn" : ""],
    ["Safety filter", health.limited ? "limiting" : "clear", health.limited ? "warn" : ""],
    ...Object.entries(health.signals).map(([name, fresh]) => [name, fresh ? "live" : "silent", fresh ? "good" : "bad"]),
  ]);
}

/** @param {Visit | null | undefined} visit */
export function showVisit(visit) {
  byId("people").hidden = !visit;
  if (!visit) return;
  write(byId("participant"), visit.participant);
  const [rest, most] = [Math.ceil(visit.rest_left_s), visit.max_exposure_s];
  const block = `${capital(visit.block ?? "")} at ${percent(visit.level ?? 0)}`;
  describe(byId("visit"), [
    ["Block", visit.finished ? "Finished" : block],
    ["Rest", rest ? `${clock(rest)} left` : "None due", rest ? "warn" : ""],
    ["Exposure", clock(visit.exposure_s) + (most ? ` of ${clock(most)}` : "")],
    ["Attempts", visit.trials + (visit.max_trials ? ` of ${visit.max_trials}` : "")],
  ]);
}

/** @param {History["notes"]} notes */
export function showNotes(notes) {
  for (const note of notes.slice(byId("notes").childElementCount)) {
    const time = new Date(note.timestamp).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const place = note.trials ? `after trial ${note.trials - 1}` : "before any trial";
    byId("notes").prepend(make("li", {}, make("small", {}, `${time}, ${place}`), note.text));
  }
}
