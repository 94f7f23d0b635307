// Why an engine has its estimate: each sensor's effect, and its trend against healthy.

import { trendChart } from "./charts.js";
import { bar, byId, fill, make } from "./elements.js";
import { decimalsFor, number, signed } from "./wording.js";

const LEADING = 6;

let trends = new Map();
let trendsFor, latest;
let all = false;

export function drawSensors(explanation, readings, context) {
  latest = [explanation, readings, context];
  const sensors = explanation.sensors.toSorted((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
  drawDrivers(explanation, sensors, context.units);
  drawTrends(sensors.filter((sensor, place) => all || place < LEADING || sensor.ignored), readings, context);
  byId("all-sensors").hidden = sensors.length <= LEADING;
  fill(byId("all-sensors"), all ? "Show the leading sensors" : `Show all ${sensors.length} sensors`);
}

function drawDrivers({ rul, healthy_rul: healthy }, sensors, units) {
  const effectText = (cycles) => signed(cycles * units.scale, units.decimals + 1);
  fill(
    byId("account"),
    `Had every sensor always read healthy, the estimate at this age would be ${units.named(healthy)}. ` +
      (Math.abs(rul - healthy) < 1
        ? "Their drift barely changes it."
        : `Their drift ${rul < healthy ? "takes off" : "adds"} ${units.plain(Math.abs(rul - healthy))}.`),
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
  const least = Math.min(...effects, most - units.cap / 10, 0);
  const place = (effect) => (effect - least) / (most - least);
  const rows = lines.map(({ effect, ...sensor }) => {
    const length = bar(effect < 0 ? "i.cost" : "i.gain", place(Math.min(effect, 0)), place(Math.max(effect, 0)));
    return make(
      sensor.together ? "tr.together" : "tr",
      Object.assign(make("th", ...label(sensor)), { scope: "row" }),
      make("td", !sensor.together && change(sensor)),
      make("td", make("div.effect", make("span.track", length), make("b", effectText(effect)))),
    );
  });
  fill(byId("drivers"), ...rows);
}

const label = ({ name, description }) => [make("b", name), " ", make("span.quiet", description)];

function change({ change: size, unit, ignored }) {
  if (ignored) return "ignored";
  return `${signed(size, size ? decimalsFor(Math.abs(size) / 10) : 0)} ${unit}`;
}

function drawTrends(sensors, readings, { manifest, units }) {
  const usual = manifest.conditions.reduce((a, b) => (b.share > a.share ? b : a));
  byId("corrected").hidden = manifest.conditions.length === 1 && !usual.slopes;
  for (const [name, trend] of trends) {
    if (trendsFor === manifest && sensors.some((sensor) => sensor.name === name)) continue;
    trend.chart.destroy();
    trends.delete(name);
  }
  trendsFor = manifest;
  const ages = readings.map((reading) => reading.cycle * units.scale);
  const figures = sensors.map((sensor) => {
    const column = manifest.sensors.findIndex(({ name }) => name === sensor.name);
    const [healthy, spread] = [usual.healthy[column], usual.spread[column]];
    if (!trends.has(sensor.name)) trends.set(sensor.name, newTrend(sensor, healthy, spread, units));
    const { figure, chart } = trends.get(sensor.name);
    const values = readings.map(({ drift }) => (drift[column] === null ? null : healthy + drift[column] * spread));
    chart.setData([ages, values]);
    fill(figure.firstChild, make("span", ...label(sensor)), make("span", change(sensor)));
    return figure;
  });
  byId("trends").replaceChildren(...figures);
}

function newTrend({ name, unit }, healthy, spread, units) {
  const holder = Object.assign(make("div.chart"), {
    role: "img",
    ariaLabel: `Chart of ${name} through this life. Healthy is ${number(healthy, decimalsFor(spread / 10))} ${unit}`,
  });
  const figure = make("figure", make("figcaption"), holder);
  return { figure, chart: trendChart(holder, { unit, healthy, spread }, units) };
}

byId("all-sensors").addEventListener("click", () => {
  all = !all;
  drawSensors(...latest);
});
