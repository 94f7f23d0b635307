// The plan view: what needs a person now, and which engines go to the shop at which review.

import { engineLink, place } from "./address.js";
import { cause, getJson, refusedWith } from "./api.js";
import { offerDownload } from "./downloads.js";
import { anchor, byId, fill, make, rowHead, sayIn, statusBadge } from "./elements.js";
import { drawTerms, rememberTerms, spanText, termsOf } from "./plan_terms.js";
import { counted, number, percent } from "./wording.js";

// A plan takes a look at every engine.
export const REFRESH_MS = 15_000;
const MOST_LISTED = 500;
const COLUMNS = 5;
const REASONS = {
  no_slot: "no slot is free in time",
  abnormal: "to be inspected now",
  can_wait: "at these costs no visit pays yet",
  unknown: "its readings can't yet tell whether it needs one",
  silent: "it has gone silent",
  out_of_sight: "it runs too fast for the model to see as far as the next visit",
  rescoring: "a new model has yet to score it",
  unreadable: "its stored readings can't be read",
};

const planQuery = (wanted) => ({ ...termsOf(wanted), prefer_calendar: true });

export const load = (wanted, { signal }) =>
  getJson("v1/plan", { ...planQuery(wanted), limit: MOST_LISTED }, signal).catch(refusedWith(422));

export function draw(plan, wanted, { here, manifest, words }) {
  if (manifest.has_rul) drawTerms({ dated: words.timed, ...plan }, wanted, words);
  sayIn(byId("plan-refused"), plan.refusal && cause(plan.refusal, words));
  byId("plan-result").hidden = Boolean(plan.refusal);
  if (plan.refusal) return "plan";

  rememberTerms(here.url, wanted);
  fill(byId("plan-as-of"), `The plan as of ${words.date(plan.as_of, { dateStyle: "medium", timeStyle: "short" })}`);
  fill(byId("plan-urgent"), number(plan.stop_or_expedite + plan.inspections));
  if (manifest.has_rul) drawFigures(plan, words);
  fill(byId("plan-notices"), ...plan.notices.map((notice) => make("p", words.retold(notice))));
  const reviews = Map.groupBy(plan.engines, ({ review }) => review);
  const rows = [
    group("Stop or expedite", "No visit that is to be had comes in time", reviews.get(null), (one) => visitRow(one, plan, words)),
    group("Inspect now", "This takes no slot", plan.inspect, (one) => inspectionRow(one, words)),
    ...plan.reviews.map((review, n) => group(reviewName(review, words), reviewNote(review, plan, words), reviews.get(n), (one) => visitRow(one, plan, words))),
  ].flat();
  byId("plan-table").hidden = !rows.length;
  fill(byId("plan-rows"), ...rows);
  const cut = (plan.engines.length < plan.visits || plan.inspect.length < plan.inspections) && `These are the first ${number(MOST_LISTED)}; the CSV has all.`;
  sayIn(byId("plan-rest"), cut || (!rows.length && `No ${words.noun} is due.`));
  drawUnplanned(plan, words);
  return "plan";
}

function drawFigures(plan, words) {
  const slots = plan.slots === null ? "any number of slots" : counted(plan.slots, "slot");
  fill(
    byId("plan-terms"),
    `For a review every ${spanText(plan.review_every, words)}, a lead time of ${spanText(plan.lead, words)}, ` +
      `${slots} at each review, and a failure that costs ${counted(plan.failure_cost, "overhaul")}.`,
  );
  fill(byId("plan-visits"), number(plan.visits - plan.stop_or_expedite));
  fill(byId("plan-not-due"), number(plan.not_due));
  fill(byId("plan-slots"), number(plan.slots_needed));
  fill(byId("plan-late"), number(plan.late));
  // Abnormal and silent engines may fail in ways that the sum does not hold.
  const unsure = plan.inspections || plan.unplanned_total || plan.engines.some(({ silent }) => silent);
  fill(byId("plan-failures"), number(plan.expected_failures, 1), unsure && make("small", " or more"));
}

const day = (time, words) => words.date(time, { weekday: "short", day: "numeric", month: "short", year: "numeric" });
const dateOf = (time, plan, words) => (/d$/.test(plan.review_every) && /d$/.test(plan.lead) ? day(time, words) : words.instant(time));

function reviewName({ due_in: cycles, due_at: due }, words) {
  if (due) return `Order on ${words.daily ? day(due, words) : words.date(due, { dateStyle: "medium", timeStyle: "short" })}`;
  return cycles ? `Order ${words.named(cycles)} after the last reading` : "Order now";
}

function reviewNote({ visits, visit_at: visit }, plan, words) {
  const taken = plan.slots === null ? counted(visits, "visit") : `${number(visits)} of ${counted(plan.slots, "slot")}`;
  return visit ? `${taken}, on ${dateOf(visit, plan, words)}` : taken;
}

function group(title, note, engines, row) {
  if (!engines?.length) return [];
  const heading = make("th", title, make("span.quiet", ` ${note}`));
  return [make("tr.group", Object.assign(heading, { colSpan: COLUMNS, scope: "colgroup" })), ...engines.map(row)];
}

const nameOf = ({ engine_id: id }) => anchor(engineLink(id), make("bdi", id));
const statusOf = ({ status, silent }) => make("td", statusBadge(status), silent && " ", silent && statusBadge("silent"));

function inspectionRow(engine, words) {
  const reasons = make("td.why", ...engine.reasons.map((reason) => make("p", words.sentence(reason.text, engine))));
  return make("tr", rowHead(nameOf(engine)), statusOf(engine), Object.assign(reasons, { colSpan: COLUMNS - 2 }));
}

function visitRow(engine, plan, words) {
  const { review, wanted_review: wanted, failure_probability: risk } = engine;
  const moved = review !== null && review !== wanted && `${counted(Math.abs(review - wanted), "review")} ${review > wanted ? "late" : "early"}, for want of a slot`;
  // In a plan by cycles, each engine reaches a review on a day of its own.
  const ownDate = review !== null && !plan.reviews[review].due_at && engine.due_at && `at its pace, on ${words.moment(engine.due_at)}`;
  const rul = [make("b", words.plain(engine.rul)), make("small", ` ${words.unitOf(engine.rul)}${words.orMore(engine) || ""} (${words.interval(engine)})`)];
  return make(
    "tr",
    rowHead(nameOf(engine), moved && make("p.warnings", moved), ownDate && make("p.quiet", ownDate)),
    statusOf(engine),
    make("td.plan-rul", ...(engine.status === "abnormal" ? [make("small", "not known; booked for its known wear")] : rul)),
    make("td.risk", risk === null ? "not known" : percent(risk)),
    make("td.saving", number(engine.saving, 1)),
  );
}

function drawUnplanned({ unplanned, unplanned_total: total }, words) {
  byId("unplanned").hidden = !total;
  fill(byId("unplanned-size"), `${counted(total, words.noun)} without a visit`);
  const items = unplanned.map((one) => make("li", nameOf(one), " ", one.status && statusBadge(one.status), `: ${REASONS[one.reason] ?? one.reason}`));
  fill(byId("unplanned-list"), ...items);
}

offerDownload(byId("plan-download"), byId("plan-download-failed"), "plan.csv", () => planQuery(place()));
