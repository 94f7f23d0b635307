// Every piece of text reaches the page through these, as a text node and never as markup.

export const byId = (id) => document.getElementById(id);

/** `make("span.quiet", "text", child)`; children that are false or empty are left out. */
export function make(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  element.append(...children.filter(Boolean));
  return element;
}

/** Replace children only if they differ, so that a refresh keeps focus and selected text. */
export function fill(element, ...children) {
  const fresh = element.cloneNode(false);
  fresh.append(...children.filter(Boolean));
  if (!fresh.isEqualNode(element)) element.replaceChildren(...fresh.childNodes);
}

export function fillAll(selector, text) {
  for (const element of document.querySelectorAll(selector)) fill(element, text);
}

/** A mark from `from` to `to`, as shares of its track's width. */
export function bar(name, from, to) {
  const element = make(name);
  element.style.left = `${100 * from}%`;
  element.style.width = `${100 * (to - from)}%`;
  return element;
}

export function statusBadge(status) {
  return make(`span.status.${status}`, status[0].toUpperCase() + status.slice(1));
}

export const ASK_AGAIN = "ask-again";

/** Have the page refreshed now, because the visitor has chosen other figures. */
export const askAgain = () => dispatchEvent(new Event(ASK_AGAIN));
