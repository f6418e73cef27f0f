/** @import { About, Frame } from "./api" */
import { showBanner, showIdentity } from "./banner.js";
import { showControls, wireControls } from "./controls.js";
import { complain } from "./dom.js";
import { Link } from "./link.js";
import { Live } from "./live.js";
import { showHealth, showVisit } from "./readouts.js";
import { wireStop } from "./stop.js";
import { Views } from "./views.js";

const REDRAW_MS = matchMedia("(prefers-reduced-motion)").matches ? 400 : 25;
const STATUS_MS = 100;
const IDLE_SHARE = 2; // of the time that drawing takes, so that a slow browser is still free to hear STOP

const link = new Link();
wireStop(link);
wireControls(link);
const live = new Live();
/** @type {Views | undefined} */ let views;

async function greet() {
  // A page that comes back from a lost connection does not take control by itself.
  if (!views && link.state?.controller === null) await link.ask("take_control").catch(complain);
  /** @type {About} */ const about = await link.ask("about");
  showIdentity(about);
  views ??= new Views(link, about, live);
  if (link.state?.health) live.backfill(/** @type {Frame[]} */ (await link.ask("recent")));
}

function showStatus() {
  showBanner(link);
  showControls(link);
  showVisit(link.state?.visit);
  if (link.state?.health) showHealth(link.state.health);
}

function redraw() {
  const began = performance.now();
  setTimeout(() => setTimeout(() => requestAnimationFrame(redraw), pause(performance.now() - began)));
  if (link.state) views?.draw(link.state);
}

/** @param {number} spent */
const pause = (spent) => Math.max(REDRAW_MS - spent, IDLE_SHARE * spent);

link.onOpen = () => greet().catch(complain);
link.onFrame = (_, frame) => frame && live.add(frame);
link.connect();
setInterval(showStatus, STATUS_MS);
redraw();
