// A table whose columns may sort it.

import { h } from "../dom.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [kind] A class, such as `number` or `wide`.
 * @property {string} [hint]
 * @property {(row: Row) => number} [rank] The highest comes first.
 */

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {{ key?: (row: Row) => string, sortedBy?: string, sort?: (title: string) => void, most?: number }} options
 */
export function table(columns, rows, { key, sortedBy, sort, most } = {}) {
  const rank = columns.find((column) => column.title === sortedBy)?.rank;
  const sorted = rank ? rows.toSorted((left, right) => rank(right) - rank(left)) : rows;
  /** @param {Column<Row>} column */
  const head = ({ title, kind, hint, rank }) =>
    h(
      "th",
      { scope: "col", class: kind, title: hint, "aria-sort": title === sortedBy ? "descending" : null },
      rank && sort ? h("button", { onclick: () => sort(title) }, title) : title,
    );
  /** @param {Row} row */
  const line = (row) =>
    h(
      "tr",
      { "data-key": key?.(row) },
      columns.map(({ cell, kind }) => h("td", { class: kind }, cell(row))),
    );
  const whole = h(
    "table",
    {},
    h("thead", {}, h("tr", {}, columns.map(head))),
    h("tbody", {}, sorted.slice(0, most).map(line)),
  );
  return h("div", { class: "scrolls" }, whole);
}
