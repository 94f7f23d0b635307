// All the service's fleets together: each one's counts, and the most urgent engines of any.

import { cause, getJson, queryString } from "./api.js";
import { anchor, byId, fill, make, rowHead } from "./elements.js";
import { loadFleet } from "./frame.js";
import { drawRanking } from "./ranking.js";
import { STATUSES, capital, number } from "./wording.js";

const MOST_URGENT = 50;

export async function load(_, { fleets, signal }) {
  const loadOne = async (fleet) => ({
    ...(await loadFleet(fleet, signal)),
    ...(await getJson(`${fleet.url}v1/engines`, { order: "urgency", limit: MOST_URGENT }, signal)),
  });
  const results = await Promise.allSettled(fleets.map(loadOne));
  if (results.every(({ reason }) => reason)) throw results[0].reason;
  return results.map(({ value, reason }, place) => ({ ...fleets[place], engines: [], ...value, error: reason }));
}

export function draw(fleets) {
  fill(byId("site-fleets"), ...fleets.map(fleetRow));
  const entries = fleets.flatMap(({ engines, url, ...fleet }) =>
    engines
      .filter(({ readings }) => readings)
      .map((engine) => ({ ...fleet, engine, href: `${url}#/${queryString({ engine: engine.engine_id })}` })),
  );
  // Fleets that share a measure share a yardstick: the furthest that any of their models sees.
  const sight = (measure) => Math.max(...fleets.map(({ words }) => (words?.measure === measure ? words.cap * words.size : 0)));
  const timeLeft = ({ engine, words }) => (engine.rul === null ? 1 : (engine.rul * words.size) / sight(words.measure));
  const urgency = (entry) => 2 * STATUSES.indexOf(entry.engine.status) + timeLeft(entry);
  drawRanking(byId("site-rows"), entries.sort((a, b) => urgency(a) - urgency(b)).slice(0, MOST_URGENT));
  return "site";
}

function fleetRow({ title, url, summary, manifest, words, error }) {
  if (error) return make("tr", rowHead(anchor(url, title)), Object.assign(make("td.warnings", cause(error)), { colSpan: STATUSES.length + 1 }));
  const remarks = [...summary.departures.map(({ text }) => text), ...manifest.cautions];
  const name = rowHead(anchor(url, title), ...remarks.map((remark) => make("p.warnings", words.retold(remark))));
  const counts = Object.entries({ ...Object.fromEntries(STATUSES.map((one) => [one, summary.counts[one]])), silent: summary.silent });
  const cells = counts.map(([status, count]) => make(count ? `td.${status}` : "td", make("b", number(count)), make("small.narrow", ` ${capital(status)}`)));
  return make("tr", name, ...cells);
}
