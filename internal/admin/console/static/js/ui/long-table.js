// A sortable table of any length. Only the rows in view are in the DOM.
import { h, patch } from "../dom.js";
import { byName } from "../format.js";
import { tableRow } from "./table.js";

/** As in data.css. */
const rowHeight = 34;
const spareRows = 8;

/**
 * @template Row
 * @param {object} options
 * @param {string} options.label
 * @param {import("./table.js").Column<Row>[]} options.columns
 * @param {(row: Row) => string} options.key
 * @param {string} options.sort a column's title, after a minus for the largest first
 * @param {(sort: string) => void} options.sorted
 * @param {AbortSignal} options.closed
 */
export function longTable({ label, columns, key, sort, sorted, closed }) {
  /** @type {Row[]} */
  let rows = [];
  const head = h("tr", { "aria-rowindex": 1 }), body = h("tbody", { onkeydown: moveFocus });
  const table = h("table", { "aria-label": label }, h("thead", {}, head), body);
  const element = h("div", { class: "scroll long", onscroll: draw }, table);
  addEventListener("resize", draw, { signal: closed });

  /** @param {import("./table.js").Column<Row>} column */
  function header({ title, kind, order }) {
    const direction = sort === title ? "ascending" : sort === `-${title}` && "descending";
    const largestFirst = direction ? direction === "ascending" : rows.length > 0 && typeof order?.(rows[0]) === "number";
    const onclick = () => {
      sort = largestFirst ? `-${title}` : title;
      sorted(sort);
      element.scrollTop = 0;
      show(rows);
    };
    return h("th", { scope: "col", class: kind, "aria-sort": direction }, order ? h("button", { type: "button", onclick }, title) : title);
  }

  /** @param {Row[]} unsorted */
  function show(unsorted) {
    const order = columns.find((column) => column.title === sort.replace(/^-/, ""))?.order ?? key;
    const sign = sort.startsWith("-") ? -1 : 1;
    rows = unsorted
      .map((row) => ({ row, value: order(row) }))
      .sort(({ value: a }, { value: b }) => sign * (typeof a === "number" ? a - Number(b) : byName(a, String(b))))
      .map(({ row }) => row);
    table.ariaRowCount = String(rows.length + 1);
    patch(head, columns.map(header));
    draw();
  }

  function draw() {
    const size = Math.ceil(innerHeight / rowHeight) + 2 * spareRows;
    const first = Math.max(Math.min(Math.floor(element.scrollTop / rowHeight) - spareRows, rows.length - size), 0);
    const shown = rows.slice(first, first + size);
    patch(body, gap(first),
      shown.map((row, i) => tableRow(columns, row, { "data-key": key(row), "aria-rowindex": first + i + 2 })),
      gap(rows.length - first - shown.length));
  }

  /** @param {KeyboardEvent} event */
  function moveFocus(event) {
    const from = Number(document.activeElement?.closest("tr")?.ariaRowIndex) - 2, page = Math.floor(element.clientHeight / rowHeight) - 1;
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
    if (!step) return;
    event.preventDefault();
    const to = Math.max(Math.min(from + step, rows.length - 1), 0);
    const top = Math.max(Math.min(element.scrollTop, to * rowHeight), (to + 2) * rowHeight - element.clientHeight);
    element.scrollTop = top;
    draw();
    element.scrollTop = top; // removing the focused row lays the table out while it is short
    body.querySelector(`[aria-rowindex="${to + 2}"]`)?.querySelector("a")?.focus({ preventScroll: true });
  }

  return { element, show };
}

/** @param {number} rows */
const gap = (rows) => h("tr", { class: "gap", "aria-hidden": "true" }, h("td", { height: rows * rowHeight }));
