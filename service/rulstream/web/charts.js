// The two kinds of chart, on uPlot. Colours come from the style sheet, so they follow dark mode.

import { make } from "./elements.js";
import { decimalsFor, measured, number } from "./wording.js";

const FONT = "system-ui, sans-serif";
const FEW_POINTS = 12;
// A weekend's rest is three times the usual wait between daily readings, and needs no gap.
const LONG_WAITS = 4;
const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** A life's readings along a chart's axis: by date if all have one, with a gap where none was taken. */
export class LifeAxis {
  constructor(readings, words) {
    Object.assign(this, { readings, words, dated: readings.length > 0 && readings.every(({ time }) => time) });
    const times = readings.map(({ time }) => Date.parse(time) / 1000);
    this.dated &&= times.every((time, n) => !n || time > times[n - 1]);
    const places = this.dated ? times : readings.map(({ cycle }) => cycle * words.scale);
    const waits = places.slice(1).map((place, n) => place - places[n]);
    this.step = this.dated ? (waits.toSorted((a, b) => a - b)[waits.length >> 1] ?? 86400) : words.scale;
    const cycles = readings.at(-1)?.cycle - readings[0]?.cycle;
    this.cycleSize = this.dated && cycles ? (places.at(-1) - places[0]) / cycles : this.step;
    this.points = readings.flatMap((reading, n) => {
      const gap = n && (reading.cycle - readings[n - 1].cycle > 1 || waits[n - 1] > LONG_WAITS * this.step);
      return [...(gap ? [{ place: places[n] - waits[n - 1] / 2 }] : []), { place: places[n], reading }];
    });
  }

  isLike(other) {
    return this.words === other.words && this.dated === other.dated;
  }
}

export function rulChart(holder, axis, { warning_at, critical_at }) {
  const { words } = axis;
  const top = words.cap * words.scale;
  const edge = { width: 0, stroke: "transparent", points: { show: false } };
  const text = (value) => words.plain(value / words.scale);
  return chart(holder, axis, {
    series: [line(2), edge, edge],
    bands: [{ series: [2, 3], fill: colour("band") }],
    range: () => [0, top * 1.03],
    levels: () => [
      [warning_at * words.scale, "warning", "Warning"],
      [critical_at * words.scale, "critical", "Critical"],
    ],
    extras: [drawLoneIntervals],
    ageLabel: axis.dated ? undefined : words.age,
    readout: (rul, upper, lower) => rul === null ? "abnormal" : `RUL ${text(rul)} (${text(lower)} to ${text(upper)}${upper >= top ? "+" : ""})`,
  });
}

/** It shows the believed values, and then the others. Its `scene` has the rest: `healthy` if one
 * line can stand for it, `expected` now, and `limits`, each perhaps with its forecast. */
export function trendChart(holder, axis, { unit, spread }) {
  const marks = { stroke: colour("abnormal"), paths: () => null, points: { show: true, space: 0, fill: colour("abnormal"), size: 5 } };
  const text = (value) => `${number(value, decimalsFor(spread / 10))} ${unit}`;
  const levels = ({ healthy, expected, limits }) =>
    [[healthy, "quiet", ""], [expected, "quiet", "Expected now"], ...limits.map(({ value }) => [value, "critical", `Limit ${measured(value)}`])].filter(([value]) => Number.isFinite(value));
  return chart(holder, axis, {
    series: [line(1.25), marks],
    range(scene, low, high) {
      const all = [low, high, ...levels(scene).map(([value]) => value)].filter(Number.isFinite);
      const [least, most] = all.length ? [Math.min(...all), Math.max(...all)] : [0, 0];
      // Wide enough that noise looks like noise, and with room for a level's label.
      const margin = Math.max((4 * spread - (most - least)) / 2, (most - least) / 7);
      return [least - margin / 2, most + margin];
    },
    levels,
    ahead: ({ limits }) => Math.max(0, ...limits.filter((limit) => hasFan(limit, axis.words)).map(({ upper }) => upper)),
    extras: [drawFans],
    readout(believed, doubted) {
      if (doubted !== null) return `${text(doubted)}, not believed`;
      return believed === null ? "no value" : text(believed);
    },
  });
}

const hasFan = ({ level, lower }, { cap }) => Number.isFinite(level) && Number.isFinite(lower) && lower < cap;

/** From the sensor's level now to its limit, at the soonest, the likeliest and the latest. */
function drawFans(plot, { axis, scene }) {
  const { ctx, bbox } = plot;
  const point = (cycles, value) => [plot.valToPos(axis.points.at(-1).place + cycles * axis.cycleSize, "x", true), plot.valToPos(value, "y", true)];
  for (const { level, value, lower, rul, upper } of scene.limits.filter((limit) => hasFan(limit, axis.words))) {
    // A forecast at the cap means that far or further, and perhaps never.
    const end = (cycles) => point(cycles, cycles < axis.words.cap ? value : level);
    const path = (...points) => new Path2D(`M${points.join("L")}`);
    ctx.save();
    ctx.clip(new Path2D(`M${bbox.left},${bbox.top}h${bbox.width}v${bbox.height}h${-bbox.width}z`));
    Object.assign(ctx, { fillStyle: colour("band")(), strokeStyle: colour("accent")(), lineWidth: uPlot.pxRatio });
    ctx.fill(path(point(0, level), end(lower), point(upper, value), end(upper)));
    ctx.setLineDash([2 * uPlot.pxRatio, 3 * uPlot.pxRatio]);
    if (rul < axis.words.cap) ctx.stroke(path(point(0, level), end(rul)));
    ctx.restore();
  }
}

/** The places of the values that have no neighbour, and so no line. */
const lone = (values) => [...values.keys()].filter((n) => values[n] !== null && (values[n - 1] ?? values[n + 1] ?? null) === null);

function line(width) {
  const filter = ({ data }, series, all) => (all ? null : lone(data[series]));
  const points = { show: ({ data }) => data[0].length < FEW_POINTS, filter, fill: colour("accent"), size: 2 + 2 * width };
  return { stroke: colour("accent"), width, points };
}

/** `show(axis, columns, scene)` gives it data: each column is a function of a reading. */
function chart(holder, axis, { series, bands, range, levels, ahead = () => 0, extras = [], ageLabel, readout }) {
  const { words, dated } = axis;
  const tip = Object.assign(make("div.tip"), { hidden: true });
  const showTip = ({ cursor: { idx }, data }) => {
    const reading = drawn.axis.points[idx]?.reading;
    tip.hidden = !reading;
    if (reading) tip.textContent = `At ${words.when(reading)}: ${readout(...data.slice(1).map((column) => column[idx]))}`;
  };
  const room = () => drawn.axis.step + 1.03 * ahead(drawn.scene) * drawn.axis.cycleSize;
  const span = (_, first, last) => [first - drawn.axis.step, Math.max(last + room(), first + 9 * drawn.axis.step)];
  const drawLevels = (plot) => levels(drawn.scene).forEach((level) => drawLevel(plot, ...level));
  const size = () => ({ width: holder.clientWidth || 300, height: holder.clientHeight || 150 });
  const options = {
    ...size(),
    padding: [8, dated ? 28 : 14, 0, 0],
    series: [{}, ...series],
    bands,
    scales: { x: { time: dated, range: span }, y: { range: (_, low, high) => range(drawn.scene, low, high) } },
    tzDate: words.timeZone && ((seconds) => uPlot.tzDate(new Date(1000 * seconds), words.timeZone)),
    axes: [
      { ...ruler(), ...(dated && dateAxis(words)), size: 26, grid: { show: false }, label: ageLabel, labelSize: 18, labelFont: `12px ${FONT}` },
      { ...ruler(), size: (_, labels) => 14 + 7.5 * Math.max(2, ...(labels ?? []).map(({ length }) => length)) },
    ],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    hooks: { draw: [...extras, drawLevels].map((draw) => (plot) => draw(plot, drawn)), setCursor: [showTip] },
  };
  const drawn = {
    axis,
    scene: { limits: [] },
    show(next, columns, scene = drawn.scene) {
      Object.assign(drawn, { axis: next, scene });
      const values = columns.map((column) => next.points.map(({ reading }) => (reading ? column(reading) : null)));
      plot.setData([next.points.map(({ place }) => place), ...values]);
    },
    destroy() {
      observer.disconnect();
      scheme.onchange = null;
      plot.destroy();
    },
  };
  const plot = new uPlot(options, [[], ...series.map(() => [])], holder);
  plot.over.append(tip);
  const observer = new ResizeObserver(() => plot.setSize(size()));
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  observer.observe(holder);
  scheme.onchange = () => plot.redraw();
  return drawn;
}

function ruler() {
  return {
    stroke: colour("quiet"),
    font: `12px ${FONT}`,
    ticks: { show: false },
    grid: { stroke: colour("line"), width: 1 },
    values: (_, splits, __, ___, step) => splits.map((value) => number(value + 0, decimalsOf(step))),
  };
}

function dateAxis(words) {
  const styleFor = (step) => {
    if (step >= 28 * 86400) return { month: "short", year: "numeric" };
    if (step >= 86400) return { day: "numeric", month: "short" };
    return { weekday: "short", hour: "2-digit", minute: "2-digit", second: step < 60 ? "2-digit" : undefined };
  };
  return { space: 84, values: (_, splits, __, ___, step) => splits.map((seconds) => words.date(1000 * seconds, styleFor(step))) };
}

// Steps such as 0.25 need one more decimal than their size suggests.
const decimalsOf = (step) => decimalsFor(step) + (/^2\.5e/.test(step.toExponential()) && step < 10 ? 1 : 0);

/** A band needs two readings in a row, so a lone reading's interval is a bar. */
function drawLoneIntervals(plot) {
  const [places, , uppers, lowers] = plot.data;
  const width = 6 * uPlot.pxRatio;
  plot.ctx.save();
  plot.ctx.fillStyle = colour("band")();
  for (const n of lone(uppers)) {
    const [top, bottom] = [uppers[n], lowers[n]].map((value) => plot.valToPos(value, "y", true));
    plot.ctx.fillRect(plot.valToPos(places[n], "x", true) - width / 2, top, width, bottom - top);
  }
  plot.ctx.restore();
}

function drawLevel(plot, value, colourName, label) {
  const { ctx, bbox } = plot;
  const [y, pixel] = [Math.round(plot.valToPos(value, "y", true)), uPlot.pxRatio];
  ctx.save();
  Object.assign(ctx, { lineWidth: pixel, font: `${12 * pixel}px ${FONT}`, textAlign: "left", textBaseline: "bottom" });
  ctx.strokeStyle = ctx.fillStyle = colour(colourName)();
  ctx.setLineDash([5 * pixel, 4 * pixel]);
  ctx.beginPath();
  ctx.moveTo(bbox.left, y);
  ctx.lineTo(bbox.left + bbox.width, y);
  ctx.stroke();
  ctx.fillText(label, bbox.left + 4 * pixel, y - 3 * pixel);
  ctx.restore();
}
