// The fleet view: counts, the forecast, and one page of engines, the most urgent first.

import { amend, engineLink, go, place } from "./address.js";
import { getJson, key } from "./api.js";
import { offerDownload } from "./downloads.js";
import { byId, fill, make, settle, whenTyped } from "./elements.js";
import { noteModel } from "./frame.js";
import { drawRanking } from "./ranking.js";
import { STATUSES, counted, duration, number } from "./wording.js";

const PAGE_SIZE = 25;
const MOST_AT_ONCE = 1000;
const FILTERS = new Map([
  ...STATUSES.map((status) => [status, { status }]),
  ["silent", { silent: true }],
  ["waiting", { waiting: true }],
  ["in-hand", { in_hand: true }],
  ["shop", { in_shop: true }],
]);

const listQuery = ({ status, search }) => ({ order: "urgency", search, ...FILTERS.get(status) });

/** Pages are cut from the top of the list as it is now, since a cursor's place moves in a live fleet. */
export async function load(wanted, { signal }) {
  const asked = Math.max(1, Number.parseInt(wanted.page, 10) || 1);
  const engines = new Map();
  let part;
  do {
    const limit = Math.min(MOST_AT_ONCE, asked * PAGE_SIZE - engines.size);
    part = await getJson("v1/engines", { ...listQuery(wanted), limit, cursor: part?.next }, signal);
    for (const engine of part.engines) engines.set(engine.engine_id, engine);
  } while (part.next && engines.size < asked * PAGE_SIZE);
  const page = Math.min(asked, Math.ceil(engines.size / PAGE_SIZE) || 1);
  const before = (page - 1) * PAGE_SIZE;
  const total = part.next ? Math.max(part.total, engines.size) : engines.size;
  return { engines: [...engines.values()].slice(before), page, before, total };
}

export function draw(list, wanted, context) {
  const { here, summary, words } = context;
  if (!summary.engines) {
    const secret = key.get() ? "RULSTREAM_API_KEY=YOUR-WRITE-KEY " : "";
    fill(byId("first-command"), `${secret}rulstream replay readings.csv --url ${here.url.slice(0, -1)}`);
    return "empty";
  }
  noteModel(list.engines[0]?.model, context);
  drawOverview(context);
  settle(byId("search"), wanted.search ?? "");
  byId("filter").elements.status.value = FILTERS.has(wanted.status) ? wanted.status : "all";
  drawRanking(byId("rows"), list.engines.map((engine) => ({ engine, href: engineLink(engine.engine_id), summary, words })));
  byId("ranked").hidden = !list.engines.length;
  byId("no-match").hidden = list.engines.length > 0;
  drawPager(list);
  return "fleet";
}

function drawOverview({ manifest, summary, words }) {
  fill(byId("fleet-size"), counted(summary.engines, words.noun), summary.in_shop && `, ${number(summary.in_shop)} in the shop`);
  for (const status of STATUSES) fill(byId(`count-${status}`), number(summary.counts[status]));
  fill(byId("count-silent"), number(summary.silent));
  fill(byId("count-waiting"), number(summary.waiting));
  fill(byId("count-in-hand"), number(summary.in_hand));
  fill(byId("departures"), ...summary.departures.map(({ text }) => make("p.notice.abnormal", words.retold(text))));
  const ofRul = `Critical: may fail within ${words.named(summary.critical_at)}. Warning: within ${words.plain(summary.warning_at)}. `;
  fill(
    byId("thresholds"),
    `The most urgent come first. ${manifest.has_rul ? ofRul : ""}Abnormal: a sensor is not as expected. ` +
      "Unknown: the readings can't support a verdict, so it may be worse than it looks. " +
      `Silent: ${duration(summary.silent_after_seconds)} without a reading.`,
  );
  byId("forecast-caveat").hidden = !summary.counts.abnormal;
  const figures = summary.forecast.map(({ horizon, expected_failures: expected }) =>
    make("div", make("dt", `Within ${words.named(horizon)}`), make("dd", number(expected, expected < 100 ? 1 : 0))),
  );
  fill(byId("forecast"), ...figures);
}

function drawPager({ engines, page, before, total }) {
  const last = before + engines.length;
  // Not `disabled`, which would drop the keyboard's focus on the last page.
  Object.assign(byId("previous"), { value: page - 1, ariaDisabled: page === 1 });
  Object.assign(byId("next"), { value: page + 1, ariaDisabled: last >= total });
  fill(byId("shown"), engines.length && `${number(before + 1)} to ${number(last)} of ${number(total)}`);
}

for (const button of [byId("previous"), byId("next")]) {
  button.addEventListener("click", () => {
    if (button.ariaDisabled === "true") return;
    go({ page: button.value > 1 && button.value });
    byId("ranked").parentElement.scrollIntoView();
  });
}
whenTyped(byId("search"), () => amend({ search: byId("search").value.trim(), page: "" }));
byId("filter").addEventListener("change", ({ target }) => amend({ status: FILTERS.has(target.value) && target.value, page: "" }));
offerDownload(byId("download"), byId("download-failed"), "fleet.csv", () => listQuery(place()));
