// An engine's events, the newest first.

import { byId, button, fill, make } from "./elements.js";

export function eventName({ kind, failed, sensor }) {
  return {
    overhaul: { true: "Overhaul after a failure", false: "Planned overhaul", null: "Overhaul that only the readings show" }[failed],
    sensor_fault: `${sensor} is broken`,
    new_normal: `New normal for ${sensor}`,
    note: "Note",
    acknowledged: "Acknowledged",
    work_order: "Work order",
  }[kind];
}

// These change no figure, so they go by when they were recorded and not by the reading before.
const isRemark = ({ kind }) => ["note", "acknowledged", "work_order"].includes(kind);

/** To follow an event's name. */
export function whenOf(event, words) {
  const time = (isRemark(event) && event.recorded_at) || event.time;
  if (time) return ` on ${words.instant(time)}`;
  return event.cycle ? ` at ${words.when(event)}` : "";
}

export function inHandText({ kind, by, until }, words) {
  return [eventName({ kind }), by && `by ${by}`, until && `until ${words.date(until)}`].filter(Boolean).join(" ");
}

export function drawTimeline(events, { canWrite, words }) {
  const items = events.toReversed().map((event, newer) => {
    const { id, kind, life, note, by, until, sensor, recorded_at: recorded } = event;
    const facts = [kind === "overhaul" && `ended life ${life}`, until && `until ${words.date(until)}`, by && `by ${by}`, recorded && !isRemark(event) && `recorded ${words.instant(recorded)}`];
    const stillBroken = kind === "sensor_fault" && !events.slice(events.length - newer).some((later) => later.sensor === sensor);
    const controls = [
      stillBroken && button("It is repaired", "newNormal", { sensor }),
      kind === "overhaul" && event.failed !== true && button("It had failed", "correctOutcome", { id, failed: true }),
      kind === "overhaul" && event.failed !== false && button("It had not failed", "correctOutcome", { id, failed: false }),
      button("Withdraw", "withdraw", { id }),
    ];
    const heading = make("p", make("b", eventName(event)), whenOf(event, words));
    const text = make("div", heading, note && make("p.remark", note), make("p.quiet", facts.filter(Boolean).join(" · ")));
    return make("li", text, canWrite && make("div.toolbar", ...controls));
  });
  fill(byId("events"), ...items);
  byId("no-events").hidden = events.length > 0;
}
