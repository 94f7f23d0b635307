// The events that a visitor with a write key can record or withdraw, as forms for dialog.js.

import { queryString, send } from "./api.js";
import { fields } from "./dialog.js";
import { byId, fill } from "./elements.js";
import { eventName, whenOf } from "./timeline.js";

const UNDO = '"Withdraw" in the timeline takes this back.';
const note = () => fields.note.value.trim() || undefined;
const post = ({ path }, event) => (by) => send("POST", `${path}/events`, { ...event, note: note(), by });

/** A place in an engine's past, chosen by time if the bundle is timed and else by cycle. */
class PlaceField {
  constructor(label, usual, last, words) {
    Object.assign(this, { label, usual, last, words, name: words.timed ? "by-time" : "by-age" });
  }

  prepare() {
    const { label, usual, last, words } = this;
    fill(byId("time-label"), words.timed && `${label} (${words.timeZone} time)`);
    fill(byId("age-label"), !words.timed && `${label} (${words.unit})`);
    if (words.timed) fields.time.value = words.wallClock(usual.time);
    else Object.assign(fields.age, { min: words.exact(1), step: words.exact(1), max: words.exact(last.cycle), value: words.exact(usual.cycle) });
    this.untouched = fields.time.value;
  }

  /** Null while the field is empty. An untouched time keeps the fraction that the field can't hold. */
  get chosen() {
    if (!this.words.timed) return fields.age.value ? { cycle: Math.round(fields.age.value / this.words.scale) } : null;
    if (!fields.time.value) return null;
    return { time: fields.time.value === this.untouched ? this.usual.time : this.words.fromWallClock(fields.time.value) };
  }

  get text() {
    const { time, cycle } = this.chosen;
    return time ? this.words.instant(time) : this.words.when({ cycle });
  }
}

const latest = ({ prediction, history }) => prediction ?? history.readings.at(-1) ?? { cycle: 1, time: new Date().toISOString() };
const position = ({ time, cycle }, timed) => (timed ? Date.parse(time) : cycle);

export function overhaul(first, { id, words }) {
  const place = new PlaceField("The life ended at", latest(first), latest(first), words);
  const effect = (state) => {
    if (!place.chosen) return { text: "Say when the life ended." };
    const { life, readings } = state.history;
    const at = position(place.chosen, words.timed);
    const failed = fields.failed.value === "yes";
    const how = { yes: " in a failure", no: " with a planned overhaul" }[fields.failed.value] ?? "";
    const request = post(state, { kind: "overhaul", id, failed, ...place.chosen });
    // A counter that runs on through overhauls shows its life's start as the cycle less the age.
    const ends = state.events.filter(({ kind }) => kind === "overhaul");
    const start = words.timed ? Date.parse(ends.at(-1)?.time) : readings[0]?.cycle - readings[0]?.age;
    if (at <= start) {
      const split = ends.find((end) => at <= position(end, words.timed))?.life ?? life - 1;
      return {
        text: `${place.text} is before the current life began. Life ${split}, which has already ended, is cut in two there, and later lives move up a number. The current life keeps its readings. ${UNDO}`,
        question: "Yes, cut that earlier life in two",
        request,
        done: `Life ${split} of ${state.engineId} was cut in two at ${place.text}.`,
      };
    }
    const takesAll = life === 1 && readings.length && at < position(readings[0], words.timed);
    const later = at < position(latest(state), words.timed);
    const rest = later
      ? `${takesAll ? "All the readings on this page" : "The readings after that"} move to life ${life + 1}, whose age counts from there.`
      : `No reading is later, so the ${words.noun} is in the shop until its next.`;
    return {
      text: `Life ${life} ends${how} at ${place.text}. ${rest} ${UNDO}`,
      question: takesAll ? "Yes, the overhaul came before these readings" : undefined,
      request,
      done: `Life ${life} of ${state.engineId} ended${how} at ${place.text}. ${later ? `Later readings are now in life ${life + 1}.` : "It is in the shop."}`,
    };
  };
  return { title: `Record an overhaul of ${first.engineId}?`, fields: ["outcome", place.name, "remark"], prepare: () => place.prepare(), effect };
}

const takeUp = (kind, title, past) => (first, { id, words }) => ({
  title: `${title} ${first.engineId}?`,
  fields: ["lasting", "remark"],
  prepare: () => (fields.until.min = words.wallClock(Date.now()).slice(0, 10)),
  effect(state) {
    const until = fields.until.value ? words.fromWallClock(`${fields.until.value}T23:59:59`) : undefined;
    const ends = `until ${until ? `the end of ${words.date(until)}, or until ` : ""}it gets worse or is overhauled`;
    return {
      text: `It is listed as in hand, and no notice is sent about it, ${ends}. Its status and figures don't change.`,
      request: post(state, { kind, id, until }),
      done: `${past} ${state.engineId}. It is in hand ${ends}.`,
    };
  },
});
export const acknowledge = takeUp("acknowledged", "Acknowledge", "You have acknowledged");
export const workOrder = takeUp("work_order", "Note a work order for", "A work order is noted for");

export const writeNote = (first, { id }) => ({
  title: `Write a note on ${first.engineId}`,
  fields: ["remark"],
  effect: (state) => ({
    text: note() ? "The note is added to its timeline. Nothing else changes." : "Write the note first.",
    request: note() && post(state, { kind: "note", id }),
    done: `The note is in the timeline of ${state.engineId}.`,
  }),
});

export const sensorFault = ({ sensor, since }) => (first, { id, words }) => {
  const last = latest(first);
  const place = new PlaceField("Broken since", first.history.readings.find(({ cycle }) => since && cycle >= since) ?? last, last, words);
  const effect = (state) => ({
    text: `From ${place.text} on, ${sensor} is ignored: it can raise no alarm, even if it reads true. The status is worked out again from the other sensors. ${UNDO}`,
    request: post(state, { kind: "sensor_fault", id, sensor, ...place.chosen }),
    done: `${sensor} of ${state.engineId} is ignored from ${place.text} on.`,
  });
  return sensorForm(`Is ${sensor} of ${first.engineId} broken?`, place, effect);
};

export const newNormal = ({ sensor }) => (first, { id, words }) => {
  const place = new PlaceField("Normal from", latest(first), latest(first), words);
  const effect = (state) => ({
    text: `From ${place.text} on, what ${sensor} reads is learned as normal for this ${words.noun}, and only a departure from that is abnormal. If it was ignored as broken, it counts again. Limits still hold. ${UNDO}`,
    request: post(state, { kind: "new_normal", id, sensor, ...place.chosen }),
    done: `${sensor} of ${state.engineId} has a new normal from ${place.text} on.`,
  });
  return sensorForm(`Is this the new normal for ${sensor} of ${first.engineId}?`, place, effect);
};

function sensorForm(title, place, effect) {
  return { title, fields: [place.name, "remark"], prepare: () => place.prepare(), effect: (state) => (place.chosen ? effect(state) : { text: "Say from when." }) };
}

/** An action on a stored event, which someone else may have withdrawn or corrected meanwhile. */
const onEvent = (title, effect) => (subject) => (first, { words }) => ({
  title,
  fields: [],
  effect(state) {
    const event = state.events.find(({ id }) => id === subject.id);
    if (!event) return { text: "That event has already been withdrawn. There is nothing left to do." };
    return effect(event, `${state.path}/events/${encodeURIComponent(subject.id)}`, `"${eventName(event)}"${whenOf(event, words)}`, subject);
  },
});

export const withdraw = onEvent("Withdraw this event?", (event, path, name) => {
  const again = `${event.sensor} is judged as if that had never been said.`;
  const follows = {
    overhaul: `Lives ${event.life} and ${event.life + 1} become one again. No reading is lost.`,
    sensor_fault: again,
    new_normal: again,
    note: "Its text is lost.",
  }[event.kind];
  return {
    text: `${name} is deleted. ${follows ?? "It no longer keeps notices back."}`,
    request: (by) => send("DELETE", path + queryString({ by })),
    done: `${name} was withdrawn.`,
  };
});

export const correctOutcome = onEvent("Correct how this life ended?", ({ life }, path, _, { failed }) => {
  const outcome = failed ? "a failure" : "a planned overhaul";
  return {
    text: `Life ${life} counts as ended by ${outcome}, in the export and the live scores. Its end and its readings stay.`,
    request: (by) => send("PATCH", path, { failed, by }),
    done: `Life ${life} now counts as ended by ${outcome}.`,
  };
});
