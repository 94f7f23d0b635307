// What every view stands in: the service's fleets, this fleet's model and words, and the masthead.

import { link } from "./address.js";
import { getJson, queryString } from "./api.js";
import { byId, fill, make } from "./elements.js";
import { rememberedTerms, termsOf } from "./plan_terms.js";
import { Words } from "./wording.js";

let service;
let passing = false; // the keyboard is on its way through the fleet menu
const models = new Map();

export function forgetService() {
  service = null;
  models.clear();
}

/** `here` is the fleet of this address. There is none at the root if every fleet has a name. */
export async function loadFrame(signal) {
  service ??= located(await getJson("v1/fleets", {}, signal));
  return { ...service, ...(service.here && (await loadFleet(service.here, signal))) };
}

function located({ fleets, can_write: canWrite }) {
  const folderOf = (name) => name && `fleets/${encodeURIComponent(name)}/`;
  const inside = fleets.find(({ name }) => name && location.pathname.endsWith(`/${folderOf(name)}`));
  const root = new URL(inside ? "../../" : ".", location).href;
  const all = fleets.map(({ name }) => ({ name, title: name || "Main fleet", url: root + folderOf(name) }));
  return { root, canWrite, fleets: all, here: all.find(({ name }) => name === (inside?.name ?? "")) };
}

export async function loadFleet({ url }, signal) {
  const summary = await getJson(`${url}v1/fleet`, {}, signal);
  if (!models.has(url)) {
    const manifest = await getJson(`${url}v1/model`, {}, signal);
    models.set(url, { manifest, words: new Words(manifest) });
  }
  return { summary, ...models.get(url) };
}

/** Replicas are replaced one at a time, so a new model can arrive with no failure between. */
export function noteModel(id, { manifest }) {
  if (id && id !== manifest.id) models.clear();
}

export function drawFrame(wanted, context) {
  const { here, fleets, root, summary } = context;
  const view = !here || wanted.view === "site" ? "site" : wanted.view === "plan" ? "plan" : "fleet";
  const menu = byId("fleets");
  const choices = [["All fleets", `${root}#/?view=site`], ...fleets.map(({ title, url }) => [title, url])];
  fill(menu, ...choices.map(([title, url]) => new Option(title, url)));
  menu.dataset.current = view === "site" ? choices[0][1] : here.url;
  menu.dataset.view = view;
  if (!passing) menu.value = menu.dataset.current;
  menu.hidden = fleets.length < 2 && Boolean(here);
  const hasTerms = Object.values(termsOf(wanted)).some(Boolean);
  for (const name of ["fleet", "plan"]) {
    const terms = name === "plan" && here && !hasTerms && rememberedTerms(here.url);
    const href = link({ ...terms, view: name === "plan" && name, engine: "", life: "" });
    Object.assign(byId(`to-${name}`), { href, hidden: view === "site", ariaCurrent: view === name ? "page" : null });
  }
  document.body.classList.toggle("no-rul", view !== "site" && !context.manifest.has_rul);
  byId("simulated").hidden = !summary?.simulated;
  byId("about").hidden = view === "site";
  const subject = wanted.engine || { site: "All fleets", plan: "Plan", fleet: "Fleet" }[view];
  document.title = [subject, view !== "site" && here.name, "rulstream"].filter(Boolean).join(" · ");
  if (here) drawModel(context);
}

function drawModel({ manifest, words }) {
  for (const element of document.querySelectorAll("[data-word]")) fill(element, words[element.dataset.word]);
  byId("search").placeholder = byId("search").ariaLabel = `Search ${words.nouns}`;
  const sight = `RUL is remaining useful life. Model ${manifest.id} sees up to ${words.named(manifest.cap)} ahead.`;
  const watch = `Model ${manifest.id} watches for what is abnormal. It knows no limit and no wear, so it forecasts nothing.`;
  fill(byId("about"), `${manifest.has_rul ? sight : watch} ${words.note}`);
  for (const holder of document.querySelectorAll(".cautions")) {
    holder.hidden = !manifest.cautions.length;
    const items = manifest.cautions.map((caution) => make("li", words.retold(caution)));
    fill(holder, make("b", "Take care with this model's numbers. Its training found:"), make("ul", ...items));
  }
}

function openChosenFleet() {
  const menu = byId("fleets");
  const { value: url, dataset } = menu;
  [passing, menu.value] = [false, dataset.current];
  // With the service down, the browser's own error page would replace the figures.
  if (url === dataset.current || document.body.classList.contains("stale")) return;
  const staysInPlan = dataset.view === "plan" && !url.includes("#");
  location.assign(staysInPlan ? `${url}#/${queryString({ view: "plan", ...rememberedTerms(url) })}` : url);
}

// A closed menu changes with each arrow key, so the keyboard chooses with Enter.
let keyIsDown = false;
byId("fleets").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && passing) {
    event.preventDefault();
    return openChosenFleet();
  }
  keyIsDown = true;
  setTimeout(() => (keyIsDown = false));
});
byId("fleets").addEventListener("change", () => (keyIsDown ? (passing = true) : openChosenFleet()));
byId("fleets").addEventListener("blur", ({ target }) => ([passing, target.value] = [false, target.dataset.current]));
