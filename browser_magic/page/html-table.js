// A <table> element as {columns, values}, the shape from which Python makes a DataFrame.
import { Refusal } from "./payload.js";

/**
 * The rows as a grid of text, in which a spanning cell fills every place that it covers.
 * @param {HTMLTableRowElement[]} rows
 */
function gridOf(rows) {
  /** @type {string[][]} */
  const grid = rows.map(() => []);
  rows.forEach((row, top) => {
    let left = 0;
    for (const cell of row.cells) {
      while (grid[top][left] !== undefined) left++;
      // biome-ignore lint/performance/useDomNodeTextContent: what a person sees, without hidden sort keys
      const text = cell.innerText.trim();
      const bottom = cell.rowSpan ? top + cell.rowSpan : rows.length;
      // A span ends with its section.
      for (let at = top; at < bottom && rows[at]?.parentNode === row.parentNode; at++) {
        for (let across = 0; across < cell.colSpan; across++) grid[at][left + across] = text;
      }
      left += cell.colSpan;
    }
  });
  return grid;
}

/** @param {HTMLTableElement} table */
export function readHtmlTable(table) {
  const rows = [...table.rows];
  const inHead = (/** @type {HTMLTableRowElement} */ row) =>
    table.tHead ? row.parentNode === table.tHead : [...row.cells].every((cell) => cell.localName === "th");
  const firstBodyRow = rows.findIndex((row) => !inHead(row));
  const headRows = firstBodyRow < 0 ? rows.length : firstBodyRow;

  const declared = Number(table.getAttribute("aria-rowcount"));
  if (declared === -1 || declared > rows.length) {
    const total = declared < 0 ? "an unknown number" : declared;
    throw new Refusal(
      `the table shows ${rows.length} rows of ${total} (its aria-rowcount), and draws the rest as you scroll. ` +
        "Find the request that feeds it with %bwatch.",
    );
  }

  const grid = gridOf(rows);
  const width = grid.reduce((widest, row) => Math.max(widest, row.length), 0);
  const columns = Array.from({ length: width }, (_, place) => {
    const names = grid.slice(0, headRows).map((row) => row[place]);
    return names.filter((name, level) => name && name !== names[level - 1]).join(".") || place;
  });
  return { columns, values: grid.slice(headRows).filter((row) => row.length) };
}
