// Numbers as a planner reads them, in the words and units of the bundle.

const SPANS = [["days", 86400], ["h", 3600], ["min", 60], ["s", 1]];
const NOT_NOUNS = /^(id|no|nr|num|number|name|serial|tag|key|code|column)?$/;
const UNIT_WORDS = /\b(second|minute|hour|shift|day|week|month|year|flight|mile)s?\b/;
const UNIT_SECONDS = { s: 1, seconds: 1, min: 60, minutes: 60, h: 3600, hours: 3600, days: 86400, weeks: 604800 };
// The API's names for what the page has a field or a button for.
const LABELS = [
  [/\bfailure_cost\b/g, '"A failure\'s cost"'],
  [/\breview_every\b/g, '"Review every"'],
  [/\bfirst_review\b/g, '"First review"'],
  [/\blead\b(?= and|:|,| 0)/g, '"Lead time"'],
  [/\bwithdraw it\b/g, 'use "Remove a reading"'],
  [/\breport it, and say whether .*/, 'press "It had failed" or "It had not failed" in its timeline'],
];
const QUOTED = /(?<!\w)(?:'[^']*'|"[^"]*")(?!\w)/;
const RFC_3339 = /\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)/g;
const formats = new Map();

export const STATUSES = ["critical", "abnormal", "warning", "unknown", "healthy"]; // by falling urgency
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export function number(value, decimals = 0) {
  if (!formats.has(decimals)) {
    const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
    formats.set(decimals, new Intl.NumberFormat("en", digits));
  }
  return formats.get(decimals).format(value);
}

/** The decimals needed to show a difference of `step`. */
export const decimalsFor = (step) => Math.min(8, Math.max(0, Math.ceil(-Math.log10(step) - 1e-9)));

/** A sensor's value, without the digits that float32 adds. */
export const measured = (value) => String(Number(value.toPrecision(6)));

export function signed(value, decimals) {
  const size = number(Math.abs(value), decimals);
  return /[1-9]/.test(size) ? (value < 0 ? "−" : "+") + size : "0";
}

export function percent(chance) {
  if (chance < 0.01) return "under 1%";
  return chance > 0.99 ? "over 99%" : `${number(100 * chance)}%`;
}

const plural = (noun) => noun.replace(/([^aeiou])y$/, "$1ie").replace(/(ss|x|ch|sh)$/, "$1e").replace(/s?$/, "s");
export const counted = (count, noun) => `${number(count)} ${count === 1 ? noun : plural(noun)}`;

const spanFor = (seconds) => SPANS.find(([, size]) => seconds >= 2 * size) ?? SPANS.at(-1);

export function duration(seconds) {
  const [unit, size] = spanFor(seconds);
  return `${number(Math.floor(seconds / size))} ${unit}`;
}

/** By the service's clock, since the browser's may be wrong. */
export function lastHeard(prediction, summary) {
  const seconds = (Date.parse(summary.now) - Date.parse(prediction.time ?? prediction.updated_at)) / 1000;
  return {
    silent: prediction.readings > 0 && seconds > summary.silent_after_seconds,
    ago: seconds < 10 ? "just now" : `${duration(seconds)} ago`,
  };
}

/** The warnings that are not also reasons. */
export const otherWarnings = ({ warnings, reasons }) => warnings.filter((warning) => !reasons.some(({ text }) => text === warning));

/** The words of a column's name, such as "pump" and "id" of `PumpID`. */
const wordsOf = (name) => name.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2").toLowerCase().split(/\P{L}+/u);

/** From the id column's name. A table of tags has none, but its bundle may be called `pumps`. */
function chooseNoun({ engine, id }) {
  const column = wordsOf(engine.name).filter((word) => !NOT_NOUNS.test(word)).join(" ") || "engine";
  const bundle = id.match(/^(?!model|bundle|result|run|out)([a-z]{2,}[^su])s-[0-9a-f]+$/)?.[1];
  return column === "engine" && bundle ? bundle.replace(/ie$/, "y").replace(/(ss|x|ch|sh)e$/, "$1") : column;
}

/** The unit that a planner counts in, and how many of it a cycle is. */
function chooseUnit({ cap, cycle, timing, time_step: step }) {
  const seconds = timing?.step_seconds ?? (cycle.unit === "s" && step);
  if (seconds) {
    const [unit, size] = spanFor(Math.max(2 * seconds, (cap * seconds) / 20));
    return [unit, seconds / size];
  }
  if (step && cycle.unit) return [cycle.unit, step];
  const named = wordsOf(cycle.name).join(" ").match(UNIT_WORDS);
  return named ? [plural(named[1]), step ?? 1] : ["cycles", 1];
}

/** The API speaks of engines and cycles. The page speaks of pumps and days, if the bundle does. */
export class Words {
  constructor(manifest) {
    const { cap, cycle, timing, time_step: step } = manifest;
    this.cap = cap;
    this.columns = [...manifest.settings, ...manifest.sensors].map(({ name }) => name);
    const names = this.columns.filter((name) => /engine|cycle|lead/i.test(name));
    const literals = names.sort((a, b) => b.length - a.length).map((name) => name.replace(/[^\w\s]/g, "\\$&"));
    this.verbatim = new RegExp(`(${[QUOTED.source, ...literals].join("|")})`);
    this.timed = Boolean(timing);
    this.noun = chooseNoun(manifest);
    [this.nouns, this.Noun] = [plural(this.noun), capital(this.noun)];
    this.Nouns = capital(this.nouns);
    [this.unit, this.scale] = chooseUnit(manifest);
    // Fleets with the same `measure` can be compared, each cycle being `size` of it.
    this.measure = UNIT_SECONDS[this.unit] ? "time" : this.unit;
    this.size = this.scale * (UNIT_SECONDS[this.unit] ?? 1);
    this.decimals = decimalsFor(this.scale);
    // A counter may run on after an overhaul, so "day 400" need not be an age.
    this.counter = !timing && (!step || this.unit === "cycles") && this.unit.replace(/s$/, "");
    this.age = this.counter ? capital(this.counter) : `Age, ${this.unit}`;
    this.note = step && this.unit === "cycles" ? `One cycle is ${step} of ${cycle.name}.` : "";
    if (timing?.running) this.note = `${manifest.has_rul ? "Age and RUL count" : "Age counts"} only running time.`;
    this.timeZone = timing?.timezone;
    this.daily = timing?.step_seconds % 86400 === 0;
  }

  plain(cycles) {
    return number(cycles * this.scale, this.decimals);
  }

  /** For a form's field, which takes no thousands separators. */
  exact(cycles) {
    return Number((cycles * this.scale).toPrecision(12));
  }

  unitOf(cycles) {
    return this.plain(cycles) === "1" && this.unit.length > 3 ? this.unit.replace(/s$/, "") : this.unit;
  }

  named(cycles) {
    return `${this.plain(cycles)} ${this.unitOf(cycles)}`;
  }

  interval({ lower, upper }) {
    return `${this.plain(lower)} to ${this.plain(upper)}${upper >= this.cap ? "+" : ""}`;
  }

  /** Only an estimate at the cap means "or more". An interval that reaches it has its own plus. */
  orMore({ rul }) {
    return Math.round(rul) >= this.cap && " or more";
  }

  date(time, style = { dateStyle: "medium" }) {
    return new Date(time).toLocaleString("en-GB", { timeZone: this.timeZone, ...style });
  }

  moment(time) {
    return this.date(time, { dateStyle: "medium", timeStyle: this.daily ? undefined : "short" });
  }

  instant(time) {
    return this.date(time, { dateStyle: "medium", timeStyle: "medium" });
  }

  /** As the plant's clocks show it, in the form of a date-and-time field. */
  wallClock(time) {
    return new Date(time).toLocaleString("sv", { timeZone: this.timeZone }).replace(" ", "T");
  }

  fromWallClock(text) {
    const wall = Date.parse(`${text}Z`);
    // The zone's offset is that of the answer, so a first guess may need mending.
    const mend = (time) => time + wall - Date.parse(`${this.wallClock(time)}Z`);
    return new Date(mend(mend(wall))).toISOString();
  }

  /** A sentence of the service's, in these words. Quoted ids and names such as "engine speed" stay. */
  retold(text) {
    return text.split(this.verbatim).map((part, n) => (n % 2 ? part : this.#reworded(part))).join("");
  }

  #reworded(text) {
    const age = (cycle) => (this.counter ? cycle : this.plain(cycle));
    const unit = this.counter ? "" : ` ${this.unit}`;
    const nouns = { engine: this.noun, engines: this.nouns, machine: this.noun, machines: this.nouns, Engines: this.Nouns };
    return LABELS.reduce((so, [name, label]) => so.replace(name, label), text)
      .replace(RFC_3339, (time) => this.instant(time))
      .replace(/\bcycle(s?) (\d+)(?: to (\d+))?/g, (_, s, first, last) => {
        return `${this.counter || "age"}${s} ${age(first)}${last ? ` to ${age(last)}` : ""}${unit}`;
      })
      .replace(/\b(\d+) to (\d+) cycles\b/g, (_, low, high) => `${this.plain(low)} to ${high} cycles`)
      .replace(/(cycles, and perhaps (?:in|only) )(\d+)\b(?! cycles)/g, (_, lead, cycles) => lead + this.plain(cycles))
      .replace(/\b(\d[\d.]*) cycles?\b/g, (_, cycles) => this.named(Number(cycles)))
      .replace(/\b([Aa])n engine\b/g, (_, a) => `${a}${/^[aeio]/.test(this.noun) ? "n" : ""} engine`)
      .replace(/\b(engines?|machines?|Engines)\b/g, (word) => nouns[word]);
  }

  /** A reason or warning of `engine`. A cycle becomes a date if `readings` has it, or else a span. */
  sentence(text, engine, readings = []) {
    const dated = text.replace(/\b(since|of|at) cycle (\d+)/g, (whole, word, cycle) => {
      const time = readings.find((one) => one.cycle === Number(cycle))?.time;
      if (time) return `${word === "at" ? "on" : word} ${this.moment(time)}`;
      return this.timed && word === "since" ? `for ${engine.cycle - cycle + 1} cycles` : whole;
    });
    return this.columns.some((name) => text.startsWith(`${name} `)) ? this.retold(dated) : capital(this.retold(dated));
  }

  /** A reading, by its date where it has one. */
  when({ cycle, time }) {
    const age = this.counter ? `${this.counter} ${number(cycle)}` : `age ${this.named(cycle)}`;
    return time ? `${this.moment(time)} (${age})` : age;
  }
}
