// The address of each page. Whatever a page shows is in its address, so that it can be bookmarked.
import { queryString } from "./api.js";

/** @type {(page: string, query?: import("./api.js").Query) => string} */
export const href = (page, query = {}) => `#/${page}${queryString(query)}`;

/** @param {string} id */
export const pointHref = (id) => href("point", { point: id });

/** @param {string} bus */
export const linkHref = (bus) => href("link", { bus });

/** @type {(point: string, number: number) => string} */
export const messageHref = (point, number) => href("message", { point, number });

export function currentRoute() {
  const [, page, query] = /^#?\/?([^?]*)(.*)$/s.exec(location.hash) ?? [];
  return { page, query: new URLSearchParams(query) };
}

/**
 * Records a page's filters in its address, without opening it again.
 * @param {import("./api.js").Query} query
 */
export function remember(query) {
  history.replaceState(null, "", href(currentRoute().page, query));
}
