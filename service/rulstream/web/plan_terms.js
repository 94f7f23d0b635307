// The plan's form. The address holds the terms in force; the form may hold others, and then says so.

import { amend } from "./address.js";
import { askAgain, byId, fill, settle } from "./elements.js";

const TERMS = ["failure_cost", "review_every", "lead", "first_review", "slots"];
const SPANS = ["review_every", "lead"];
const SECONDS = { w: 604800, d: 86400, h: 3600, min: 60, s: 1 };
const UNIT_NAMES = { d: "days", h: "hours", min: "minutes", s: "seconds" };
const KEPT = "rulstream.terms";

const form = byId("plan-inputs");
const fields = form.elements;
let drawnFor, inForce, scale;

export const termsOf = (wanted) => Object.fromEntries(TERMS.map((name) => [name, wanted[name]]));
const kept = () => JSON.parse(sessionStorage.getItem(KEPT) ?? "{}");

/** The terms last used for this fleet, or else the costs and slots last used for any. */
export function rememberedTerms(url) {
  const { [url]: own, any } = kept();
  return own ?? { failure_cost: any?.failure_cost, slots: any?.slots };
}

export function rememberTerms(url, wanted) {
  const terms = termsOf(wanted);
  if (Object.values(terms).some(Boolean)) sessionStorage.setItem(KEPT, JSON.stringify({ ...kept(), [url]: terms, any: terms }));
}

const unitOf = (term) => String(term).match(/[a-z]+$/)?.[0];
const secondsOf = (term) => Number.parseFloat(term) * SECONDS[unitOf(term) ?? "s"];

export function spanText(term, words) {
  if (!unitOf(term)) return `${words.named(term)}${words.timed ? " of running" : ""}`;
  const count = Number.parseFloat(term);
  return `${count} ${UNIT_NAMES[unitOf(term)].slice(0, count === 1 ? -1 : undefined)}`;
}

/** Once for each address, so that a refresh leaves what is being typed. */
export function drawTerms(plan, wanted, words) {
  if (drawnFor === location.hash + plan.dated) return;
  [drawnFor, scale] = [location.hash + plan.dated, words.scale];
  const terms = { ...plan, first_review: plan.reviews?.[0].due_at?.slice(0, 10), ...wanted };
  const byCalendar = SPANS.some((name) => unitOf(terms[name] ?? ""));
  const fits = (unit) => SPANS.every((name) => !(secondsOf(terms[name] ?? 0) % SECONDS[unit]));
  const unit = byCalendar ? Object.keys(UNIT_NAMES).find(fits) : "";
  const calendar = Object.entries(UNIT_NAMES).map(([key, name]) => new Option(`calendar ${name}`, key));
  fill(fields.unit, ...calendar, new Option(words.timed ? `running ${words.unit}` : words.unit, ""));
  fields.unit.value = unit;
  form.classList.toggle("undated", !plan.dated && !byCalendar);
  for (const name of TERMS) {
    const value = terms[name] ?? "";
    if (!SPANS.includes(name) || value === "") settle(fields[name], value);
    else settle(fields[name], unit ? secondsOf(value) / SECONDS[unit] : words.exact(value));
  }
  if (unit !== "d" && !wanted.first_review) fields.first_review.value = "";
  inForce = JSON.stringify(typed());
  noteTyping();
}

function typed() {
  const unit = fields.unit.value;
  const terms = Object.fromEntries(TERMS.map((name) => [name, fields[name].value]));
  for (const name of SPANS) terms[name] &&= unit ? terms[name] + unit : String(Math.round(terms[name] / scale));
  if (unit) terms.lead ||= `0${unit}`;
  else terms.first_review = "";
  return terms;
}

function noteTyping() {
  const waiting = JSON.stringify(typed()) !== inForce;
  const inCycles = !fields.unit.value;
  for (const name of SPANS) fields[name].step = inCycles ? Number(scale.toPrecision(12)) : "any";
  fields.first_review.closest("label").hidden = inCycles;
  byId("plan-unapplied").hidden = !waiting;
  byId("plan-result").classList.toggle("superseded", waiting);
  byId("plan-download").disabled = waiting;
}

form.addEventListener("input", noteTyping);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  drawnFor = null; // the address may stay as it is, as when a default was only cleared
  amend(typed());
  askAgain();
});
