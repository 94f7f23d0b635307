// Why an engine has its estimate: each sensor's effect, and what it has read through the life.

import { trendChart } from "./charts.js";
import { bar, byId, fill, make, rowHead } from "./elements.js";
import { decimalsFor, number, signed } from "./wording.js";

const LEADING = 6;
const RECENT = 20;
const NO_HISTORY = 1e29; // a spread above this: the bundle has limits alone

let trends = new Map();
let latest;
let all = false;

/** An earlier life has no `explanation`, and its sensors are ranked by how far they had moved. */
export function drawSensors(life, context) {
  latest = [life, context];
  const { explanation, reasons, axis } = life;
  const explained = context.manifest.has_wear_model && Number.isFinite(explanation?.healthy_rul);
  const recent = axis.readings.slice(-RECENT);
  const sensors = context.manifest.sensors.map((sensor, column) => {
    const its = (list) => list?.filter((one) => one.sensor === sensor.name);
    const told = explanation?.sensors.find(({ name }) => name === sensor.name);
    const weight = Math.abs(explained ? told?.effect : recent.reduce((sum, { drift }) => sum + drift[column], 0));
    const limits = its(explanation?.limits) ?? its(context.manifest.limits);
    const doubted = axis.readings.some((reading) => reading.doubted[column]);
    const [reason] = its(reasons);
    const troubled = reason || recent.some((one) => one.doubted[column] || one.sensors[column] === null);
    return { ...sensor, ...told, column, weight, limits, doubted, reason, troubled };
  });
  sensors.sort((a, b) => b.weight - a.weight);
  byId("reasons").hidden = !explained;
  if (explained) drawDrivers(explanation, sensors, context.words);
  const first = [...new Set([({ reason }) => reason, ({ troubled }) => troubled, ({ limits }) => limits.length].flatMap((test) => sensors.filter(test)))];
  const others = sensors.filter((sensor) => !first.includes(sensor));
  drawTrends([...first, ...(all ? others : others.slice(0, LEADING))], axis, context);
  byId("all-sensors").hidden = others.length <= LEADING;
  fill(byId("all-sensors"), all ? "Show the leading sensors" : `Show all ${sensors.length} sensors`);
}

function drawDrivers({ rul, healthy_rul: healthy }, sensors, words) {
  const effectText = (cycles) => signed(cycles * words.scale, words.decimals + 1);
  fill(
    byId("account"),
    `Had every sensor always read healthy, the estimate at this age would be ${words.named(healthy)}. ` +
      (Math.abs(rul - healthy) < 1
        ? "Their drift barely changes it."
        : `Their drift ${rul < healthy ? "takes off" : "adds"} ${words.plain(Math.abs(rul - healthy))}.`),
  );
  const lines = sensors.slice(0, LEADING);
  const others = sensors.slice(LEADING);
  if (others.length) {
    const effect = others.reduce((sum, sensor) => sum + sensor.effect, 0);
    lines.push({ name: `${others.length} more`, effect, together: true });
  }
  const effects = lines.map((line) => line.effect);
  const most = Math.max(0, ...effects);
  // A trifle must not get a long bar just because nothing is larger.
  const least = Math.min(...effects, most - words.cap / 10, 0);
  const place = (effect) => (effect - least) / (most - least);
  const rows = lines.map(({ effect, ...sensor }) => {
    const length = bar(effect < 0 ? "i.cost" : "i.gain", place(Math.min(effect, 0)), place(Math.max(effect, 0)));
    return make(
      sensor.together ? "tr.together" : "tr",
      rowHead(...label(sensor)),
      make("td", !sensor.together && change(sensor)),
      make("td", make("div.effect", make("span.track", length), make("b", effectText(effect)))),
    );
  });
  fill(byId("drivers"), ...rows);
}

const label = ({ name, description }) => [make("b", name), " ", make("span.quiet", description)];

function change({ change: size, unit, ignored }) {
  if (ignored) return "ignored";
  if (!Number.isFinite(size)) return "";
  return `${signed(size, size ? decimalsFor(Math.abs(size) / 10) : 0)} ${unit}`;
}

function drawTrends(sensors, axis, { manifest, words }) {
  const usual = manifest.conditions.reduce((a, b) => (b.share > a.share ? b : a));
  const varies = manifest.conditions.length > 1 || Boolean(usual.slopes);
  const hasHistory = usual.spread[0] < NO_HISTORY;
  byId("key-healthy").hidden = !hasHistory;
  byId("corrected").hidden = !varies;
  byId("key-fan").hidden = !manifest.limits.length;
  for (const [name, { chart }] of trends) {
    if (chart.axis.isLike(axis) && sensors.some((sensor) => sensor.name === name)) continue;
    chart.destroy();
    trends.delete(name);
  }
  const figures = sensors.map((sensor) => {
    const { column, limits, reason } = sensor;
    const [healthy, spread] = hasHistory ? [usual.healthy[column], usual.spread[column]] : [null, Math.abs(limits[0].value) / 100 || 0.01];
    if (!trends.has(sensor.name)) trends.set(sensor.name, newTrend(sensor, spread, axis));
    const { figure, chart } = trends.get(sensor.name);
    // A correction for the load would make a dead sensor move, and a limit is on the value as sent.
    const uncorrectable = axis.readings.some((one) => one.sensors[column] !== null && one.drift[column] === null);
    const asSent = !varies || sensor.doubted || reason || limits.length > 0 || uncorrectable;
    const value = ({ sensors: sent, drift }) => (asSent || sent[column] === null ? sent[column] : healthy + drift[column] * spread);
    const columns = [false, true].map((doubted) => (reading) => (reading.doubted[column] === doubted ? value(reading) : null));
    const known = !(asSent && varies);
    chart.show(axis, columns, { limits, healthy: known ? healthy : null, expected: !known && reason?.kind === "departure" ? reason.expected : null });
    fill(figure.firstChild, make("span", ...label(sensor), varies && asSent && make("span.quiet", " (as sent)")), state(sensor, axis, words));
    return figure;
  });
  byId("trends").replaceChildren(...figures);
}

function state(sensor, axis, words) {
  const last = axis.readings.at(-1);
  if (sensor.reason?.kind === "departure" && last.doubted[sensor.column]) return make("b.departed", "abnormal");
  if (last?.sensors[sensor.column] === null) return make("span.warnings", "missing");
  if (last?.doubted[sensor.column]) return make("span.warnings", "ignored");
  const [soonest] = sensor.limits.filter(({ rul }) => Number.isFinite(rul) && rul < words.cap).sort((a, b) => a.rul - b.rul);
  if (soonest) return make("span", soonest.rul ? `limit in ${words.named(soonest.rul)} (${words.interval(soonest)})` : "past its limit");
  return make("span", change(sensor));
}

function newTrend({ name, unit }, spread, axis) {
  const holder = Object.assign(make("div.chart"), { role: "img", ariaLabel: `Chart of ${name} through this life` });
  return { figure: make("figure", make("figcaption"), holder), chart: trendChart(holder, axis, { unit, spread }) };
}

byId("all-sensors").addEventListener("click", () => {
  all = !all;
  drawSensors(...latest);
});
