// Requests to the proxy.

/** Sent to the window when the login has ended. */
export const LOGGED_OUT = "rhumb:logged-out";
/** Sent to the window after an action, so that the page loads again at once. */
export const CHANGED = "rhumb:changed";

export class Refusal extends Error {
  /** @param {string} message @param {number} status 0 if the proxy did not answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {Record<string, string | number>} query @returns {Promise<any>} */
export function get(path, query = {}) {
  const pairs = Object.entries(query).map(([name, value]) => [name, String(value)]);
  return request(`${path}?${new URLSearchParams(pairs)}`, {});
}

/** @param {string} path @param {object} body @returns {Promise<any>} */
export function post(path, body = {}) {
  const headers = { "Content-Type": "application/json", "X-Rhumb-Console": "1" };
  return request(path, { method: "POST", headers, body: JSON.stringify(body) });
}

/** @param {string} path @param {RequestInit} options */
async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Refusal("The proxy does not answer.", 0);
  });
  if (response.ok) return response.json();
  if (response.status === 401) dispatchEvent(new Event(LOGGED_OUT));
  const isJson = response.headers.get("Content-Type") === "application/json";
  throw new Refusal(isJson ? (await response.json()).error : await response.text(), response.status);
}

/** As a sentence. @param {unknown} error */
export function explanation(error) {
  const text = (error instanceof Error ? error.message : String(error)).trim();
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
}
