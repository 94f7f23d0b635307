// The one way in which the page changes an engine: look afresh, say what will change, look again
// on Confirm, act, and say what was done.
//
// An action is `(state, context) => form`, where `state` is what the service now holds of the
// engine. The form has a `title`, its `fields`, `prepare()` to fill them in, and `effect(state)`:
// `{ text, question, request, done }` for the fields as they stand, or `{ text }` alone while
// there is nothing to send.

import { amend } from "./address.js";
import { Refusal, cause, enginePath, getJson, refusedWith } from "./api.js";
import { announce, askAgain, byId, fill, sayIn } from "./elements.js";

/** Sent once an engine's past may have changed. */
export const CHANGED = "engine-changed";

const NAME = "rulstream.by";
const dialog = byId("action");
export const fields = byId("action-form").elements;
let open; // what the dialog is about; a refresh behind it changes nothing of this

async function stateOf(engineId) {
  const get = (part) => getJson(`${enginePath(engineId)}/${part}`);
  const [found, history, { events }] = await Promise.all([get("rul").catch(refusedWith(404)), get("history"), get("events")]);
  return { engineId, path: enginePath(engineId), prediction: found.refusal ? null : found, history, events };
}

function refreshView() {
  dispatchEvent(new Event(CHANGED));
  askAgain();
}

export async function act(engineId, context, action) {
  announce("");
  try {
    const state = await stateOf(engineId);
    // With an id of its own, an event that is sent twice is recorded once.
    const id = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
    const form = await action(state, { ...context, id });
    byId("action-form").reset();
    fields.by.value = localStorage.getItem(NAME) ?? "";
    for (const group of dialog.querySelectorAll("fieldset")) group.hidden = group.disabled = ![...form.fields, "who"].includes(group.name);
    await form.prepare?.();
    open = { form, state, id, words: context.words };
    fill(byId("action-title"), form.title);
    sayIn(byId("action-failed"), "");
    describe();
    dialog.showModal();
  } catch (error) {
    if (!(error instanceof Refusal)) console.error(error);
    announce(`Nothing was changed. ${cause(error, context.words)}`);
  }
  refreshView();
}

export function describe() {
  const effect = (open.effect = open.form.effect(open.state));
  fill(byId("action-consequence"), effect.text);
  if (byId("action-question").textContent !== (effect.question ?? "")) fields.sure.checked = false;
  fill(byId("action-question"), effect.question);
  fields.doubt.hidden = fields.doubt.disabled = !effect.question;
}

/** The sentence to announce, or nothing if the visitor must look again first. */
async function carryOut() {
  const { effect: seen, state: before, form } = open;
  open.state = await stateOf(before.engineId);
  // The reply to an earlier Confirm was lost, but its event is there.
  if (open.state.events.some(({ id }) => id === open.id)) return open.sent;
  await form.reload?.();
  describe();
  const { text, question, request, done } = open.effect;
  const sameEvents = JSON.stringify(before.events) === JSON.stringify(open.state.events);
  if (!sameEvents || text !== seen.text || question !== seen.question) {
    sayIn(byId("action-failed"), `This ${open.words.noun} has changed since you looked, so nothing was done. Read the above again before you confirm.`);
    return null;
  }
  if (!request) return null;
  open.sent = done;
  const reply = await request(fields.by.value.trim() || undefined);
  const { notices = [] } = await reply.json().catch(() => ({}));
  return [done, ...notices.map((notice) => `Note: ${open.words.retold(notice)}`)].join(" ");
}

byId("action-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = byId("action-confirm");
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = true;
  localStorage.setItem(NAME, fields.by.value.trim());
  try {
    const done = await carryOut();
    if (done) {
      const gone = await getJson(`${open.state.path}/events`).then(() => false, ({ status }) => status === 404);
      dialog.close();
      amend(gone ? { life: "", engine: "" } : { life: "" });
      announce(done);
    }
  } catch (error) {
    const refused = !open.sent || (error instanceof Refusal && error.status < 500);
    const outcome = refused ? "Nothing was changed." : "It may have been done all the same. Confirm again: it can't be done twice.";
    sayIn(byId("action-failed"), `${cause(error, open.words)} ${outcome}`);
  }
  button.ariaDisabled = false;
  refreshView();
});
byId("action-form").addEventListener("input", describe);
byId("action-cancel").addEventListener("click", () => dialog.close());
addEventListener("hashchange", () => dialog.close());
