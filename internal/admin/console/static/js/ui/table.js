// Tables, described by their columns.
import { h } from "../dom.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [kind] its classes: number, wide, wrap, and minor for one that a narrow window hides
 * @property {Child} [header] in place of the title
 * @property {(row: Row) => number | string} [order] what it sorts by
 */

/** @type {<Row>(columns: Column<Row>[], row: Row, attributes?: import("../dom.js").Attributes) => HTMLElement} */
export function tableRow(columns, row, attributes) {
  return h("tr", attributes, columns.map((column) => h("td", { class: column.kind }, column.cell(row))));
}

/** @type {<Row>(label: string, columns: Column<Row>[], rows: Row[], key?: (row: Row) => string | number) => HTMLElement} */
export function table(label, columns, rows, key) {
  return h("div", { class: "scroll" }, h("table", { "aria-label": label },
    h("thead", {}, h("tr", {}, columns.map((column) => h("th", { scope: "col", class: column.kind }, column.header ?? column.title)))),
    h("tbody", {}, rows.map((row) => tableRow(columns, row, { "data-key": key?.(row) })))));
}

/**
 * Plays down a zero, so that the other figures stand out.
 * @type {(n: number, format: (n: number) => string) => Child}
 */
export const figure = (n, format) => (n === 0 ? h("span", { class: "faint" }, format(0)) : format(n));
