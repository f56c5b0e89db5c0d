const tokenKey = "varve-token";

export const token = {
  /** @returns {string | null} */
  get: () => sessionStorage.getItem(tokenKey),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(tokenKey, value),
  forget: () => sessionStorage.removeItem(tokenKey),
};

/**
 * @typedef {object} Answer
 * @property {number} status is 0 if the member did not answer
 * @property {string} text
 * @property {string} [error] is set unless the status is 200
 */

/**
 * @param {string} path is relative, so that the page works under a proxy's prefix
 * @param {number} seconds how long to wait
 * @returns {Promise<Answer>}
 */
export async function get(path, seconds) {
  try {
    const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
    const response = await fetch(path, { headers, signal: AbortSignal.timeout(seconds * 1000) });
    const text = await response.text();
    return { status: response.status, text, error: response.ok ? undefined : fieldOf(text, "error") ?? `HTTP status ${response.status}` };
  } catch (failure) {
    return { status: 0, text: "", error: failure.name === "TimeoutError" ? `the member gave no answer in ${seconds} s` : "the member cannot be reached" };
  }
}

/** @type {(text: string, name: string) => any} */
export function fieldOf(text, name) {
  try {
    return JSON.parse(text)[name];
  } catch {
    return undefined; // a proxy's own page
  }
}

export const canParseExactly = "rawJSON" in JSON;

/**
 * Keeps each number as its source text, since a double would round an int64 or a decimal.
 * @type {(text: string) => any}
 */
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, context) => (typeof value === "number" && canParseExactly ? JSON.rawJSON(context.source) : value));
