// Removing one reading, or one sample of a timed step, chosen by its values. A form for dialog.js.

import { cause, getJson, queryString, send } from "./api.js";
import { describe, fields } from "./dialog.js";
import { byId, fill, sayIn } from "./elements.js";
import { measured } from "./wording.js";

const IN_A_LABEL = 5;
const MOST_IN_A_SENTENCE = 30;

function listed(pairs, most) {
  const told = pairs.slice(0, most).map(([name, value]) => `${name} ${typeof value === "number" ? measured(value) : value}`);
  return told.join(", ") + (pairs.length > most ? ` and ${pairs.length - most} more` : "");
}

/** A reading's values, those furthest from healthy first. */
function valuesOf({ sensors, drift }, manifest) {
  const columns = [...sensors.keys()].filter((n) => sensors[n] !== null);
  return columns.sort((a, b) => Math.abs(drift[b]) - Math.abs(drift[a])).map((n) => [manifest.sensors[n].name, sensors[n]]);
}

function offer(select, choices) {
  const chosen = select.value;
  fill(select, new Option("Choose…", ""), ...choices.map(({ key, name, values }) => new Option(`${name}: ${listed(values, IN_A_LABEL)}`, key)));
  select.value = choices.some(({ key }) => key === chosen) ? chosen : "";
}

function removal(state, choice, kind, rest) {
  if (!choice) return { text: `Choose the ${kind} by its values.` };
  return {
    text: `The ${kind} of ${choice.name} is deleted for good: ${listed(choice.values, MOST_IN_A_SENTENCE)}. ${rest}`,
    request: (by) => send("DELETE", `${state.path}/readings/${encodeURIComponent(choice.key)}${queryString({ by })}`),
    done: `The ${kind} of ${choice.name} was removed from ${state.engineId}.`,
  };
}

const isLast = ({ history, events }) => history.life === 1 && history.readings.length <= 1 && !events.length;

function ofCounted(first, { manifest, words }) {
  const choices = ({ history }) =>
    history.readings.toReversed().map((one) => ({ key: String(one.cycle), name: words.when(one), values: valuesOf(one, manifest) }));
  return {
    fields: ["which"],
    prepare: () => offer(fields.reading, choices(first)),
    effect(state) {
      const goes = `It is the only reading, so the ${words.noun} itself will go from the fleet.`;
      const choice = choices(state).find(({ key }) => key === fields.reading.value);
      return removal(state, choice, "reading", isLast(state) ? goes : "The status is worked out again without it.");
    },
  };
}

function ofTimed(first, { manifest, words }) {
  let choices = [];
  const reload = async () => {
    const { samples } = await getJson(`${first.path}/samples`, { time: fields.step.value });
    choices = samples.toReversed().map(({ time, values }) => ({ key: time, name: words.instant(time), values: Object.entries(values) }));
    offer(fields.reading, choices);
  };
  const prepare = async () => {
    const steps = first.history.readings.toReversed();
    const label = (one) => `${words.moment(one.time)}: ${listed(valuesOf(one, manifest), IN_A_LABEL)}`;
    fill(fields.step, new Option("The latest step, which may still be filling", ""), ...steps.map((one) => new Option(label(one), one.time)));
    fields.step.value = "";
    fields.step.onchange = () => reload().then(describe, (error) => sayIn(byId("action-failed"), cause(error, words)));
    await reload();
  };
  const effect = (state) => {
    const unless = manifest.timing.running ? ", unless it has sent others while it stood" : "";
    let rest = "The step's other samples stay, and the status is worked out again.";
    if (choices.length === 1) rest = "Its step has no other sample. The status is worked out again.";
    if (choices.length === 1 && isLast(state)) rest = `It is the only sample, so the ${words.noun} itself will go from the fleet${unless}.`;
    return removal(state, choices.find(({ key }) => key === fields.reading.value), "sample", rest);
  };
  return { fields: ["step-of", "which"], prepare, reload, effect };
}

export function removeReading(state, context) {
  return { title: `Remove a reading of ${state.engineId}?`, ...(context.words.timed ? ofTimed : ofCounted)(state, context) };
}
