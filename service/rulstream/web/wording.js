// Numbers as a planner reads them, in the units of the bundle.

const SPANS = [["days", 86400], ["h", 3600], ["min", 60], ["s", 1]];
const formats = new Map();

export function number(value, decimals = 0) {
  if (!formats.has(decimals)) {
    const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
    formats.set(decimals, new Intl.NumberFormat("en", digits));
  }
  return formats.get(decimals).format(value);
}

/** The decimals needed to show a difference of `step`. */
export const decimalsFor = (step) => Math.min(8, Math.max(0, Math.ceil(-Math.log10(step) - 1e-9)));

export function signed(value, decimals) {
  const size = number(Math.abs(value), decimals);
  return /[1-9]/.test(size) ? (value < 0 ? "−" : "+") + size : "0";
}

export function percent(chance) {
  if (chance < 0.01) return "under 1%";
  return chance > 0.99 ? "over 99%" : `${number(100 * chance)}%`;
}

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const spanFor = (seconds) => SPANS.find(([, size]) => seconds >= 2 * size) ?? SPANS.at(-1);

export function duration(seconds) {
  const [unit, size] = spanFor(seconds);
  return `${number(Math.floor(seconds / size))} ${unit}`;
}

/** By the service's clock, since the browser's may be wrong. */
export function lastHeard(prediction, summary) {
  const seconds = (Date.parse(summary.now) - Date.parse(prediction.updated_at)) / 1000;
  return {
    silent: seconds > summary.silent_after_seconds,
    ago: seconds < 10 ? "just now" : `${duration(seconds)} ago`,
  };
}

/** The API counts in cycles. Where the bundle knows a cycle's length, the page shows time. */
export class Units {
  constructor({ cap, cycle, time_step: step }) {
    this.cap = cap;
    const timed = step && cycle.unit;
    const [unit, size] = cycle.unit === "s" ? spanFor((cap * step) / 20) : [cycle.unit, 1];
    this.name = timed ? unit : "cycles";
    this.scale = timed ? step / size : 1;
    this.decimals = decimalsFor(this.scale);
    this.ageName = timed ? `Age, ${unit}` : "Cycle";
    this.note = step && !timed ? `One cycle is ${step} of ${cycle.name}.` : "";
  }

  plain(cycles) {
    return number(cycles * this.scale, this.decimals);
  }

  named(cycles) {
    const size = this.plain(cycles);
    return `${size} ${size === "1" && this.name === "cycles" ? "cycle" : this.name}`;
  }

  interval({ lower, upper }) {
    return `${this.plain(lower)} to ${this.plain(upper)}${upper >= this.cap ? "+" : ""}`;
  }
}
