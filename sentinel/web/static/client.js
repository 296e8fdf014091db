// The password lives only in this variable. No cookie or cached login exists for another site to borrow.
let authorization = "";

/** Refusal is an answer other than 200. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Keeps a login only if it may see the dashboard. @param {string} user @param {string} password */
export async function signIn(user, password) {
  const login = `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)))}`;
  await send("dashboard", {}, login);
  authorization = login;
}

export function signOut() {
  authorization = "";
}

export const signedIn = () => authorization !== "";

/** @type {(path: string, options: RequestInit, login?: string) => Promise<Response>} */
async function send(path, options, login = authorization) {
  const headers = new Headers({ "Picket-Dashboard": "1", "Content-Type": "application/json" });
  if (login) headers.set("Authorization", login);
  const response = await fetch(`api/${path}`, { ...options, headers, signal: AbortSignal.timeout(10e3) });
  if (!response.ok) throw new Refusal(response.status, (await response.text()).trim());
  return response;
}

/**
 * @template T
 * @param {string} path
 * @param {Record<string, string>} query
 * @returns {Promise<T>}
 */
export async function get(path, query) {
  return (await send(`${path}?${new URLSearchParams(query)}`, {})).json();
}

/** @type {(path: string, body: Record<string, string | number>) => Promise<void>} */
export async function post(path, body) {
  await send(path, { method: "POST", body: JSON.stringify(body) });
}

/** @type {(error: unknown) => string} */
export const explain = (error) => (error instanceof Refusal ? error.message : "the monitor does not answer");
