// The two kinds of chart, on uPlot. Colours come from the style sheet, so they follow dark mode.

import { make } from "./elements.js";
import { decimalsFor, number } from "./wording.js";

const FONT = "system-ui, sans-serif";
const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);

export function rulChart(holder, units, { warning_at, critical_at }) {
  const top = units.cap * units.scale;
  const edge = { width: 0, stroke: "transparent", points: { show: false } };
  const text = (value) => units.plain(value / units.scale);
  return chart(holder, units, {
    series: [line(2), edge, edge],
    bands: [{ series: [2, 3], fill: colour("band") }],
    range: [0, top * 1.03],
    levels: [
      [warning_at * units.scale, "warning", "Warning"],
      [critical_at * units.scale, "critical", "Critical"],
    ],
    ageLabel: units.ageName,
    readout: (rul, upper, lower) =>
      `RUL ${text(rul)} (${text(lower)} to ${text(upper)}${upper >= top ? "+" : ""})`,
  });
}

export function trendChart(holder, { unit, healthy, spread }, units) {
  return chart(holder, units, {
    series: [line(1.25)],
    // Wide enough that noise looks like noise.
    range: (_, low, high) => [
      Math.min(healthy - 2 * spread, (low ?? healthy) - spread / 4),
      Math.max(healthy + 2 * spread, (high ?? healthy) + spread / 4),
    ],
    levels: [[healthy, "quiet", ""]],
    readout: (value) => (value === null ? "ignored" : `${number(value, decimalsFor(spread / 10))} ${unit}`),
  });
}

function line(width) {
  const points = { show: (plot) => plot.data[0].length < 12, fill: colour("accent") };
  return { stroke: colour("accent"), width, points };
}

function chart(holder, units, { series, bands, range, levels, ageLabel, readout }) {
  const tip = Object.assign(make("div.tip"), { hidden: true });
  const showTip = ({ cursor: { idx }, data }) => {
    const [age, ...values] = data.map((column) => column[idx]);
    tip.hidden = age === undefined;
    if (!tip.hidden) tip.textContent = `${units.ageName} ${units.plain(age / units.scale)}: ${readout(...values)}`;
  };
  const size = () => ({ width: holder.clientWidth || 300, height: holder.clientHeight || 150 });
  const options = {
    ...size(),
    padding: [8, 14, 0, 0],
    series: [{}, ...series],
    bands,
    scales: {
      x: { time: false, range: (_, first, last) => [first - units.scale, Math.max(last, first + 9 * units.scale)] },
      y: { range },
    },
    axes: [
      { ...axis(), size: 26, grid: { show: false }, label: ageLabel, labelSize: 18, labelFont: `12px ${FONT}` },
      { ...axis(), size: (_, labels) => 14 + 7.5 * Math.max(2, ...(labels ?? []).map(({ length }) => length)) },
    ],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    hooks: { draw: [(plot) => levels.forEach((level) => drawLevel(plot, ...level))], setCursor: [showTip] },
  };
  const plot = new uPlot(options, [[], ...series.map(() => [])], holder);
  plot.over.append(tip);
  const observer = new ResizeObserver(() => plot.setSize(size()));
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  observer.observe(holder);
  scheme.onchange = () => plot.redraw();
  plot.hooks.destroy = [() => observer.disconnect(), () => (scheme.onchange = null)];
  return plot;
}

function axis() {
  return {
    stroke: colour("quiet"),
    font: `12px ${FONT}`,
    ticks: { show: false },
    grid: { stroke: colour("line"), width: 1 },
    values: (_, splits, __, ___, step) =>
      splits.map((value) => number(value + 0, decimalsOf(step))),
  };
}

// Steps such as 0.25 need one more decimal than their size suggests.
const decimalsOf = (step) => decimalsFor(step) + (/^2\.5e/.test(step.toExponential()) && step < 10 ? 1 : 0);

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
