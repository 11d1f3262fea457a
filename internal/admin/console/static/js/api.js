// Calls the admin API. A refusal becomes an Error with the API's own words.

/** @typedef {Record<string, string | number | boolean | undefined>} Query */

/**
 * Encodes a query, without its empty values.
 * @param {Query} query
 */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value || value === 0 ? [[name, String(value)]] : []));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}

/** @type {(path: string, options: RequestInit) => Promise<string>} */
async function call(path, options) {
  let response, text;
  try {
    // fetch refuses a URL with a password, which the page's own may have.
    response = await fetch(new URL(`api/v1/${path}`, location.origin + location.pathname), { cache: "no-store", ...options });
    text = await response.text();
  } catch (cause) {
    const effect = options.method ? " The action may or may not have been carried out." : "";
    throw new Error(`The admin API at ${location.host} did not answer.${effect}`, { cause });
  }
  if (response.ok) return text;
  if (!response.headers.get("Content-Type")?.includes("json")) throw new Error(`${response.status}: ${text}`);
  /** @type {{detail?: string, errors?: {message: string, location?: string}[]}} */
  const problem = JSON.parse(text);
  throw new Error([problem.detail, ...(problem.errors ?? []).map((e) => `${e.location ?? ""} ${e.message}`)].join("; "));
}

/** @type {(path: string, query: Query, signal?: AbortSignal) => Promise<any>} */
export const get = async (path, query, signal) => JSON.parse(await call(path + queryString(query), { signal }));

/**
 * Is get for users' own values, where a long may have more digits than a number keeps.
 * @type {(path: string, query: Query, signal: AbortSignal) => Promise<any>}
 */
export const getExactly = async (path, query, signal) => JSON.parse(await call(path + queryString(query), { signal }), keepDigits);

/** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
function keepDigits(_key, value, context) {
  const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return rounded && context ? /** @type {any} */ (JSON).rawJSON(context.source) : value;
}

/** @type {(path: string, body: object) => Promise<any>} */
export async function post(path, body) {
  const headers = { "Content-Type": "application/json", "Busway-Operator": "console" };
  return JSON.parse(await call(path, { method: "POST", headers, body: JSON.stringify(body) }));
}

/** @param {unknown} error */
export const explain = (error) => (error instanceof Error ? error.message : String(error));
