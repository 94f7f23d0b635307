// Rows of engines, for one fleet's list and for that of all fleets.

import { anchor, bar, fill, make, rowHead, statusBadge } from "./elements.js";
import { inHandText } from "./timeline.js";
import { lastHeard, number, otherWarnings } from "./wording.js";

const MOST_REMARKS = 2;

/** Each entry has an `engine`, its `href`, and its fleet's `summary`, `words` and perhaps `title`.
 *
 * Rows are kept and moved, not made anew, so that a refresh takes no one's focus or click.
 */
export function drawRanking(body, entries) {
  const focused = document.activeElement;
  const old = new Map([...body.rows].map((row) => [row.dataset.key, row]));
  const rows = entries.map((entry) => {
    const key = JSON.stringify([entry.title, entry.engine.engine_id]);
    return drawRow(old.get(key) ?? newRow(key, entry), entry);
  });
  for (const row of old.values()) if (!rows.includes(row)) row.remove();
  rows.forEach((row, place) => body.rows[place] === row || body.insertBefore(row, body.rows[place] ?? null));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function newRow(key, { engine, title }) {
  const name = rowHead(anchor("", make("bdi", engine.engine_id)), title && make("span.tag", title), make("div.warnings"));
  const row = make("tr", name, ...["state", "rul", "interval", "age", "heard"].map((kind) => make(`td.${kind}`)));
  row.dataset.key = key;
  return row;
}

function drawRow(row, { engine, href, title, summary, words }) {
  const [name, state, rul, interval, age, heard] = row.cells;
  const { silent, ago } = lastHeard(engine, summary);
  const running = engine.readings > 0;
  const status = running ? engine.status : "shop";
  row.className = `is-${status}${silent ? " is-silent" : ""}${engine.in_hand ? " in-hand" : ""}`;
  name.firstChild.href = href;
  fill(name.lastChild, ...remarks(engine, summary, words).map((remark) => make("p", remark)));
  const waiting = running && (silent || status !== "healthy") && make("p.waiting", "Not taken up");
  fill(state, statusBadge(status), engine.in_hand ? make("p.quiet", inHandText(engine.in_hand, words)) : waiting);
  const [figure, range] = running ? figures(engine, title, words) : [[]];
  fill(rul, ...figure);
  fill(interval, range);
  fill(age, running && (title ? words.when({ cycle: engine.cycle }) : words.plain(engine.cycle)));
  fill(heard, silent && statusBadge("silent"), silent && " ", ago);
  heard.title = words.instant(engine.time ?? engine.updated_at);
  return row;
}

/** What the row's figures don't already say. */
function remarks(engine, { departures }, words) {
  // What much of the fleet has is told once, above the list.
  const shared = ({ kind, sensor, value, expected }) =>
    kind === "departure" && departures.some((one) => one.sensor === sensor && (one.direction === "high") === value > expected);
  const reasons = engine.reasons.filter(({ kind }) => !["wear", "uncertain"].includes(kind));
  const texts = reasons.map((reason) => (shared(reason) ? `${reason.sensor} departs, as on others` : reason.text));
  const all = [...texts, ...otherWarnings(engine)].map((text) => words.sentence(text, engine));
  const standing = engine.standing_since && `Stands since ${words.moment(engine.standing_since)}`;
  return [standing, ...all.slice(0, MOST_REMARKS), all.length > MOST_REMARKS && `and ${all.length - MOST_REMARKS} more`].filter(Boolean);
}

/** The RUL and its interval. An abnormal engine's would reassure, as they leave out what is abnormal. */
function figures(engine, amongFleets, words) {
  if (engine.rul === null) return [[make("small", "score "), make("b", number(engine.anomaly, 1))]];
  if (engine.status === "abnormal") return [[make("small", "not known")], make("small", "Inspect it now")];
  const [lower, middle, upper] = [engine.lower, engine.rul, engine.upper].map((end) => end / words.cap);
  const track = make("span.track", bar(engine.capped ? "i.span.open" : "i.span", lower, upper), bar("i.mark", middle, middle));
  const unit = make(amongFleets ? "small" : "small.narrow", ` ${words.unitOf(engine.rul)}`);
  return [[make("b", words.plain(engine.rul)), unit, make("small", words.orMore(engine))], make("div", make("span", words.interval(engine)), track)];
}
