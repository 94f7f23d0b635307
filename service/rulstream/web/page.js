// Shows the view that the address asks for, keeps it fresh, and says so when it is not.
//
// A view has `load`, which fetches, and `draw`, which can't fail for want of the service. So the
// screen always shows one address whole, and says so if that is not the one that was asked for.

import { link, place, rememberScroll, rememberedScroll } from "./address.js";
import { Refusal, cause, key } from "./api.js";
import { ASK_AGAIN, announce, byId, fill, sayIn } from "./elements.js";
import * as engine from "./engine.js";
import * as fleet from "./fleet.js";
import { drawFrame, forgetService, loadFrame } from "./frame.js";
import * as plan from "./plan.js";
import * as site from "./site.js";

const REFRESH_MS = 3000;
const SLOW_MS = 1000;
// After a slow answer the page waits this many times as long, to leave the service to its readings.
const POLITENESS = 5;

let inFlight, timer, words;
let shown = null; // the address on the screen, the time of its figures, and how to draw them again
let paused = false;

async function refresh() {
  clearTimeout(timer);
  inFlight?.abort();
  const { signal } = (inFlight = new AbortController());
  const [address, wanted, started] = [location.hash, place(), performance.now()];
  timer = setTimeout(() => showWaiting(true, address), SLOW_MS);
  let wait = REFRESH_MS;
  let failed = false;
  try {
    const context = { ...(await loadFrame(signal)), signal };
    const view = viewFor(wanted, context);
    words = context.words;
    const figures = await view.load(wanted, context);
    signal.throwIfAborted();
    const draw = () => {
      drawFrame(wanted, context);
      return view.draw(figures, wanted, context);
    };
    reveal(draw(), address);
    shown = { address, draw, at: new Date().toLocaleTimeString(), key: key.get() };
    if (byId("done").dataset.address !== address) announce("");
    report(null);
    wait = Math.max(view.REFRESH_MS ?? wait, POLITENESS * (performance.now() - started));
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof Refusal)) console.error(error);
    forgetService(); // it may come back with another model
    failed = true;
    if (error.status === 401) askForKey();
    else if (!shown || [404, 409, 422].includes(error.status)) showFailure(error);
    else shown.draw(); // a filter that was just chosen must not stay lit over other rows
    report(error);
  }
  clearTimeout(timer);
  showWaiting(false);
  // A pause holds figures still, not a failure.
  if ((!paused || failed) && !document.hidden && byId("locked").hidden) timer = setTimeout(refresh, wait);
}

function viewFor(wanted, { here }) {
  if (!here || wanted.view === "site") return site;
  if (wanted.engine) return engine;
  return wanted.view === "plan" ? plan : fleet;
}

function reveal(id, address) {
  const view = byId(id);
  const [arriving, changed] = [!byId("loading").hidden, view.hidden];
  for (const other of document.querySelectorAll(".view")) other.hidden = other !== view;
  byId("forget").hidden = !key.get();
  if (changed && !arriving) view.querySelector("h1").focus({ preventScroll: true });
  if (address === undefined || address === shown?.address) return;
  const scroll = rememberedScroll() ?? (changed ? 0 : undefined);
  if (scroll !== undefined) scrollTo(0, scroll);
}

function showWaiting(waiting, address) {
  byId("waiting").hidden = !waiting;
  document.body.classList.toggle("outdated", waiting && address !== shown?.address);
}

function report(error) {
  const stale = Boolean(error && shown);
  document.body.classList.toggle("stale", stale);
  const pending = stale && shown.address !== location.hash ? " What you chose will open when it is back." : "";
  sayIn(byId("trouble"), stale && `${cause(error, words)} These figures are from ${shown.at} and may be out of date.${pending}`);
  byId("pause").hidden = !shown;
  const state = stale ? "Not updated since" : paused ? "Paused at" : "Updated";
  fill(byId("freshness"), shown && `${state} ${shown.at}`);
}

function showFailure(error) {
  fill(byId("failure-detail"), cause(error, words));
  shown = null;
  fill(byId("failure-title"), error.status === 404 ? "Nothing is known by that name" : "The figures can't be loaded");
  byId("failure-back").hash = link({ engine: "", life: "", view: "" });
  reveal("failure");
}

function askForKey() {
  shown = null;
  byId("key-refused").hidden = !key.get();
  key.forget();
  reveal("locked");
  byId("key").focus();
}

byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  key.set(byId("key").value.trim());
  byId("key-refused").hidden = true;
  event.target.reset();
  refresh();
});
byId("forget").addEventListener("click", () => {
  key.forget();
  location.reload();
});
byId("pause").addEventListener("click", () => {
  paused = !paused;
  fill(byId("pause"), paused ? "Resume" : "Pause");
  refresh();
});
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !paused && byId("locked").hidden) refresh();
});
// The browser keeps a page that was left, figures and all, and Back brings it back as it was.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted || !shown || shown.key === key.get()) return;
  document.body.hidden = true;
  location.reload();
});
// With the service down, another page would be the browser's own error in place of the figures.
addEventListener("click", (event) => {
  const leaves = event.target.closest("a[href]:not([download])")?.pathname ?? location.pathname;
  if (leaves !== location.pathname && document.body.classList.contains("stale")) event.preventDefault();
});
// Only the scroll position of the address on the screen is worth keeping.
const keepScroll = () => shown?.address === location.hash && rememberScroll();
addEventListener("scrollend", keepScroll);
addEventListener("click", keepScroll, { capture: true });
addEventListener("hashchange", refresh);
addEventListener(ASK_AGAIN, refresh);
refresh();
