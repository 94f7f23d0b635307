// One engine's view: its status and why, its estimate, its events, and how it got there in any life.

import * as actions from "./actions.js";
import { amend, go, link } from "./address.js";
import { cause, enginePath, getJson, refusedWith } from "./api.js";
import { LifeAxis, rulChart } from "./charts.js";
import { CHANGED, act } from "./dialog.js";
import { button, byId, fill, make, sayIn, settle, statusBadge, whenTyped } from "./elements.js";
import { noteModel } from "./frame.js";
import { removeReading } from "./removal.js";
import { drawSensors } from "./sensors.js";
import { drawTimeline, inHandText } from "./timeline.js";
import { lastHeard, number, otherWarnings, percent } from "./wording.js";

let details; // of the life on the screen; they are fetched again only when `version` changes
let chart, shown;

export async function load(wanted, { manifest, summary, signal }) {
  const path = enginePath(wanted.engine);
  const usual = summary.forecast[Math.floor(summary.forecast.length / 2)]?.horizon;
  const horizon = usual && Math.min(Math.max(1, Number.parseInt(wanted.horizon, 10) || usual), manifest.cap);
  const [found, { events }] = await Promise.all([
    getJson(`${path}/rul`, { horizon }, signal).catch(refusedWith(404)),
    getJson(`${path}/events`, {}, signal),
  ]);
  const prediction = found.refusal ? null : found; // an engine in the shop has none
  const version = JSON.stringify([{ ...found, failure_probability: null }, events, wanted.engine, wanted.life, manifest.id]);
  if (!prediction || version !== details?.version || details.unexplained) {
    details = { ...(await loadLife(path, wanted.life, prediction, signal)), version };
  }
  return { prediction, horizon, events, details };
}

async function loadLife(path, asked, running, signal) {
  const open = await getJson(`${path}/history`, {}, signal);
  const life = Math.min(open.life, Number(asked) || (running ? open.life : Math.max(1, open.life - 1)));
  if (life !== open.life) {
    return { openLife: open.life, history: await getJson(`${path}/history`, { life }, signal) };
  }
  if (!running) return { openLife: open.life, history: open };
  // The rest of the view is of use without an explanation.
  const explained = await getJson(`${path}/explanation`, {}, signal).then(
    (explanation) => ({ explanation }),
    (unexplained) => ({ unexplained }),
  );
  signal.throwIfAborted();
  return { openLife: open.life, history: open, ...explained };
}

export function draw({ prediction, horizon, events, details }, wanted, context) {
  const { history, openLife } = details;
  const current = history.life === openLife && prediction;
  shown = { engineId: wanted.engine, context };
  noteModel(prediction?.model, context);
  Object.assign(byId("engine-back"), {
    hash: link({ engine: "", life: "", horizon: "" }),
    textContent: wanted.view === "plan" ? "← Plan" : "← Fleet",
  });
  drawHeading(wanted.engine, prediction, events, details, context);
  drawLives(details, Boolean(prediction));
  for (const card of document.querySelectorAll(".of-now")) card.hidden = !current;
  byId("drivers-card").hidden = !current || prediction.status === "abnormal" || !context.manifest.has_wear_model;
  if (current) drawPrediction(prediction, horizon, context);
  if (!details.drawn) drawLife(details, current, context);
  details.drawn = true;
  drawTimeline(events, context);
  byId("engine-actions").hidden = !context.canWrite;
  for (const control of document.querySelectorAll(".of-running")) control.hidden = !current;
  byId("remove").hidden = history.life !== openLife;
  return "engine";
}

function drawHeading(engineId, prediction, events, { history, openLife }, context) {
  const { silent } = prediction ? lastHeard(prediction, context.summary) : {};
  const status = prediction?.status ?? (openLife > 1 ? "shop" : "standing");
  byId("engine").className = `view is-${status}${silent ? " is-silent" : ""}`;
  fill(byId("engine-id"), make("bdi", engineId));
  const inHand = prediction?.in_hand && make("span.tag", `In hand: ${inHandText(prediction.in_hand, context.words)}`);
  fill(byId("engine-status"), statusBadge(status), silent && statusBadge("silent"), inHand);
  const notices = history.life === openLife && prediction ? noticesOf(prediction, history.readings, context) : [make("p.notice.past", ending(history, events, prediction, context.words))];
  fill(byId("engine-warnings"), ...notices);
}

function noticesOf(prediction, readings, { canWrite, summary, words }) {
  const { status, reasons, standing_since: standing } = prediction;
  const { silent, ago } = lastHeard(prediction, summary);
  const ofReasons = reasons.map((reason) => {
    const subject = { sensor: reason.sensor, since: reason.since };
    const answers = canWrite && reason.sensor && ["departure", "limit"].includes(reason.kind) && [
      button("The sensor is broken", "sensorFault", subject, reason.sensor),
      reason.kind === "departure" && button("This is the new normal", "newNormal", subject, reason.sensor),
    ];
    return make(`div.notice.reason.${status}`, make("p", words.sentence(reason.text, prediction, readings)), answers && make("div.toolbar", ...answers));
  });
  const advice = {
    abnormal: `Inspect this ${words.noun} now. The model can't tell a new fault from a broken sensor or an overhaul that nobody has recorded.`,
    unknown: `The readings are too few or too doubtful for a verdict, so this ${words.noun} may be worse than it looks.`,
  }[status];
  return [
    advice && make(`p.notice.${status}`, make("b", advice)),
    ...ofReasons,
    silent && make("p.notice", `This ${words.noun} has gone silent. Its last reading was ${ago}, so it may now be worse.`),
    standing && make("p.notice.past", `This ${words.noun} has stood since ${words.instant(standing)}. Its status is that of its last run.`),
    ...otherWarnings(prediction).map((warning) => make("p.notice", words.sentence(warning, prediction, readings))),
  ];
}

function ending(history, events, prediction, words) {
  const end = events.find(({ kind, life }) => kind === "overhaul" && life === history.life);
  if (!end) return `This ${words.noun} has not been seen running${history.life > 1 ? " since its last overhaul" : ""}.`;
  const last = history.readings.at(-1);
  return (
    `Life ${history.life} ended ${{ true: "in a failure", false: "with a planned overhaul", null: "with no record of how" }[end.failed]}` +
    (history.ended_at ? ` on ${words.moment(history.ended_at)}.` : ".") +
    (last ? ` Its last reading was at ${words.when(last)}.` : "") +
    (prediction ? "" : ` This ${words.noun} has not been seen running since its last overhaul.`)
  );
}

function drawLives({ history, openLife }, running) {
  const earlier = Array.from({ length: openLife - 1 }, (_, back) => openLife - 1 - back);
  const options = earlier.map((life) => new Option(`Life ${life}`, life));
  fill(byId("lives"), new Option(`Life ${openLife}, now`, running ? "" : openLife), ...options);
  byId("lives").value = history.life === openLife && running ? "" : history.life;
  byId("lives").hidden = !earlier.length;
}

function drawPrediction(prediction, horizon, { summary, words }) {
  fill(byId("age"), words.plain(prediction.cycle));
  fill(byId("readings"), number(prediction.readings));
  fill(byId("last-reading"), lastHeard(prediction, summary).ago);
  fill(byId("score"), make("b", number(prediction.anomaly, 1)), " where over 1 is abnormal");
  if (prediction.rul === null) return;
  // The model's figures leave out whatever is abnormal, and would reassure.
  const abnormal = prediction.status === "abnormal";
  const unknown = () => [make("b", "Not known"), " while it is abnormal"];
  const chance = prediction.failure_probability;
  fill(byId("estimate"), ...(abnormal ? unknown() : [make("b", words.plain(prediction.rul)), ` ${words.unitOf(prediction.rul)}`, words.orMore(prediction)]));
  fill(byId("interval"), abnormal ? "from 0" : words.interval(prediction));
  fill(byId("chance"), ...(abnormal || chance === null ? unknown() : [make("b", percent(chance)), ` within ${words.named(horizon)}`]));
  Object.assign(byId("horizon-slider"), { max: words.cap, ariaValueText: words.named(horizon) });
  Object.assign(byId("horizon"), { min: words.exact(1), max: words.exact(words.cap) });
  settle(byId("horizon-slider"), horizon);
  if (document.activeElement !== byId("horizon")) settle(byId("horizon"), words.exact(horizon));
}

function drawLife({ history: { readings }, explanation, unexplained }, prediction, context) {
  const { manifest, summary, words } = context;
  const axis = new LifeAxis(readings, words);
  for (const card of document.querySelectorAll(".of-readings")) card.hidden = !readings.length;
  sayIn(byId("unexplained"), unexplained && `The reasons can't be loaded. ${cause(unexplained, words)}`);
  drawSensors({ explanation, reasons: prediction?.reasons ?? [], axis }, context);
  if (!manifest.has_rul || !readings.length) return;
  if (!chart?.axis.isLike(axis)) {
    chart?.destroy();
    chart = rulChart(byId("rul-chart"), axis, summary);
  }
  const abnormal = ({ lower, doubted }) => lower === 0 && doubted.includes(true);
  chart.show(axis, ["rul", "upper", "lower"].map((name) => (reading) => (abnormal(reading) ? null : reading[name] * words.scale)));
  const [first, last] = [readings[0], readings.at(-1)].map((one) => (abnormal(one) ? "not known" : words.named(one.rul)));
  byId("rul-chart").ariaLabel = `Chart of the RUL, from ${first} at the first reading to ${last} at the last`;
}

byId("engine").addEventListener("click", ({ target }) => {
  const { action, subject } = target.dataset;
  if (!action) return;
  const chosen = { ...actions, removeReading }[action];
  act(shown.engineId, shown.context, subject ? chosen(JSON.parse(subject)) : chosen);
});
whenTyped(byId("horizon-slider"), () => amend({ horizon: byId("horizon-slider").value }));
whenTyped(byId("horizon"), () => {
  const { valueAsNumber: size, min: cycle } = byId("horizon");
  if (size > 0) amend({ horizon: Math.max(1, Math.round(size / cycle)) });
});
byId("lives").addEventListener("change", ({ target }) => go({ life: target.value }));
addEventListener(CHANGED, () => (details = null));
