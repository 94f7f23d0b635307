// Calls to the service. Addresses are relative, so the page also works under a prefix.

const KEY = "rulstream.key";
const PATIENCE_MS = 15_000;

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (text) => sessionStorage.setItem(KEY, text),
  forget: () => sessionStorage.removeItem(KEY),
};

export function queryString(fields = {}) {
  const text = String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));
  return text && `?${text}`;
}

export const enginePath = (engineId) => `v1/engines/${encodeURIComponent(engineId)}`;

async function call(address, { headers, ...options }) {
  // A header takes bytes, one to a character.
  const bearer = String.fromCharCode(...new TextEncoder().encode(key.get() ?? ""));
  const reply = await fetch(address, { ...options, headers: { ...headers, ...(bearer && { Authorization: `Bearer ${bearer}` }) } });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({})); // a proxy's errors are not JSON
  throw new Refusal(reply.status, problem.detail ?? `the reply had status ${reply.status}`);
}

export async function getJson(path, query, signal) {
  const patient = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)].filter(Boolean));
  return (await call(path + queryString(query), { signal: patient })).json();
}

export function send(method, path, body) {
  const json = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  return call(path, { method, signal: AbortSignal.timeout(PATIENCE_MS), ...json });
}

// A plain link could not carry the key.
export async function download(name, query) {
  const href = URL.createObjectURL(await (await call(`v1/${name}${queryString(query)}`, {})).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** For `.catch`: a refusal with this status becomes `{ refusal }`, and all else stays an error. */
export const refusedWith = (status) => (error) => {
  if (error.status !== status) throw error;
  return { refusal: error };
};

export function cause(error, words) {
  const text = error instanceof Refusal ? `The service says: ${words?.retold(error.message) ?? error.message}` : "The service does not answer";
  return text.endsWith(".") ? text : `${text}.`;
}
