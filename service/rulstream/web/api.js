// Calls to the service. Addresses are relative, so the page also works under a proxy's prefix.

const KEY = "rulstream.key";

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

export function queryString(fields) {
  const text = String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));
  return text && `?${text}`;
}

async function get(path, query, signal) {
  // A header takes bytes, one to a character.
  const bearer = String.fromCharCode(...new TextEncoder().encode(key.get() ?? ""));
  const headers = bearer ? { Authorization: `Bearer ${bearer}` } : {};
  const reply = await fetch(`v1/${path}${queryString(query)}`, { headers, signal });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({})); // a proxy's errors are not JSON
  throw new Refusal(reply.status, problem.detail ?? `the reply had status ${reply.status}`);
}

export async function getJson(path, query, signal) {
  return (await get(path, query, signal)).json();
}

// A plain link could not carry the key.
export async function download(path, query) {
  const href = URL.createObjectURL(await (await get(path, query)).blob());
  Object.assign(document.createElement("a"), { href, download: path }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function cause(error) {
  return error instanceof Refusal ? `The service says: ${error.message}` : "The service does not answer";
}
