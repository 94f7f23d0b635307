// Every piece of text reaches the page through these, as a text node and never as markup.

import { capital } from "./wording.js";

const TYPING_MS = 250;
const typing = new Map();

export const byId = (id) => document.getElementById(id);

/** `make("span.quiet", "text", child)`; children that are false or empty are left out. */
export function make(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  element.append(...children.filter(Boolean));
  return element;
}

/** Replace children only if they differ, so that a refresh keeps selected text. Focus is kept too. */
export function fill(element, ...children) {
  const fresh = element.cloneNode(false);
  fresh.append(...children.filter(Boolean));
  if (fresh.isEqualNode(element)) return;
  const focused = document.activeElement;
  const alike = () => [...element.querySelectorAll("a, button")].filter((one) => focusKey(one) === focusKey(focused));
  const nth = alike().indexOf(focused);
  element.replaceChildren(...fresh.childNodes);
  if (nth >= 0) (alike()[nth] ?? alike()[0])?.focus({ preventScroll: true });
}

const focusKey = (control) => control.dataset.key ?? control.href;

/** A button for one of an engine's actions. `name` tells it from others with the same label. */
export function button(label, action, subject, name = JSON.stringify(subject)) {
  const element = Object.assign(make("button", label), { type: "button" });
  Object.assign(element.dataset, { action, subject: JSON.stringify(subject), key: `${action} ${name}` });
  return element;
}

/** Tell what an action did, until the visitor goes elsewhere. */
export function announce(text) {
  byId("done").dataset.address = location.hash;
  sayIn(byId("done"), text);
}

/** Show `text` in a notice, or hide the notice if there is none. */
export function sayIn(notice, text) {
  notice.hidden = !text;
  fill(notice, text);
}

export const anchor = (href, ...children) => Object.assign(make("a", ...children), { href });
export const rowHead = (...children) => Object.assign(make("th", ...children), { scope: "row" });

/** Call `done` once the visitor has stopped typing in `field`. Until then `settle` leaves it alone. */
export function whenTyped(field, done) {
  field.addEventListener("input", () => {
    clearTimeout(typing.get(field));
    const finish = () => {
      typing.delete(field);
      if (field.checkVisibility()) done();
    };
    typing.set(field, setTimeout(finish, TYPING_MS));
  });
}

/** Give a field the address's value. */
export function settle(field, value) {
  if (!typing.has(field) && field.value.trim() !== String(value)) field.value = value;
}

/** A mark from `from` to `to`, as shares of its track's width. */
export function bar(name, from, to) {
  const element = make(name);
  element.style.left = `${100 * from}%`;
  element.style.width = `${100 * (to - from)}%`;
  return element;
}

export function statusBadge(status) {
  return make(`span.status.${status}`, { shop: "In the shop", standing: "Not yet running" }[status] ?? capital(status));
}

export const ASK_AGAIN = "ask-again";

/** Have the page refreshed now, because the visitor has chosen other figures. */
export const askAgain = () => dispatchEvent(new Event(ASK_AGAIN));
