// Long arrays as typed columns. Each kind checks every value and gives way to "any" if one does not fit.
import { quoteJson, timeOf } from "./builtins.js";
import { Refusal, toUtf8 } from "./payload.js";

/** @import {Encoder} from "./encode.js" */

/** A shorter column is not worth its buffers. */
const SHORT_COLUMN = 16;
const DATE_PROTOTYPE = Object.getPrototypeOf(structuredClone(new Date()));
/** The times that Python can show in any zone. */
const EARLIEST_DATE = -62135500000000;
const LATEST_DATE = 253402200000000;

/**
 * @param {Encoder} encoder
 * @param {any[]} values
 * @param {number} depth
 * @returns {string}
 */
export function encodeColumn(encoder, values, depth) {
  return (
    (values.length >= SHORT_COLUMN &&
      (typedColumn(encoder, values, depth) ?? gappedColumn(encoder, values, depth))) ||
    `{"kind":"any","values":${encoder.each(values, depth)}}`
  );
}

/**
 * @param {Encoder} encoder
 * @param {any[]} values
 * @param {number} depth
 */
function typedColumn(encoder, values, depth) {
  const first = values[0];
  if (typeof first === "number") return numberColumn(encoder, values);
  if (typeof first === "string") return stringColumn(encoder, values);
  if (typeof first === "boolean") return booleanColumn(encoder, values);
  if (allInheritFrom(values, Object.prototype)) return rowsColumn(encoder, values, depth);
  if (allInheritFrom(values, DATE_PROTOTYPE)) return dateColumn(encoder, values);
  if (allInheritFrom(values, Array.prototype)) return listsColumn(encoder, values, depth);
  return undefined;
}

/**
 * @param {any[]} values
 * @param {object} prototype
 */
function allInheritFrom(values, prototype) {
  try {
    for (let index = 0; index < values.length; index++) {
      const value = values[index];
      if (typeof value !== "object" || value === null || Object.getPrototypeOf(value) !== prototype)
        return false;
    }
    return true;
  } catch {
    return false; // A revoked proxy.
  }
}

/**
 * @param {Encoder} encoder
 * @param {any[]} values
 * @param {number} depth
 */
function gappedColumn(encoder, values, depth) {
  const present = new Uint8Array(values.length);
  const dense = [];
  for (let index = 0; index < values.length; index++) {
    if (values[index] !== null && values[index] !== undefined) {
      present[index] = 1;
      dense.push(values[index]);
    }
  }
  if (dense.length === values.length) return undefined;
  try {
    return `{"kind":"gaps","present":${encoder.buffer(present)},"values":${encodeColumn(encoder, dense, depth)}}`;
  } catch (error) {
    throw relocated(error, (index) => [[...present.keys()].filter((place) => present[place])[index]]);
  }
}

/**
 * Turn the last step of a refusal's path, an index in a child column, into the steps that a user sees.
 * @param {unknown} error
 * @param {(index: number) => (string | number)[]} steps innermost first
 */
function relocated(error, steps) {
  if (error instanceof Refusal && error.steps.length) error.steps.push(...steps(Number(error.steps.pop())));
  return error;
}

/**
 * @param {Encoder} encoder
 * @param {any[]} values
 */
function numberColumn(encoder, values) {
  const numbers = new Float64Array(values.length);
  let whole = 0;
  let largest = 0;
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    if (typeof value !== "number") return undefined;
    numbers[index] = value;
    if (Number.isSafeInteger(value) && (value !== 0 || 1 / value > 0)) {
      whole++;
      largest = Math.max(largest, Math.abs(value));
    }
  }
  let packed = /** @type {ArrayBufferView} */ (numbers);
  if (whole === values.length && largest < 2 ** 31) {
    packed = largest < 2 ** 15 ? new Int16Array(numbers) : new Int32Array(numbers);
  }
  return `{"kind":"number","values":${encoder.buffer(packed)},"whole":${whole}}`;
}

/**
 * @param {Encoder} encoder
 * @param {any[]} values
 */
function booleanColumn(encoder, values) {
  const bytes = new Uint8Array(values.length);
  for (let index = 0; index < values.length; index++) {
    if (values[index] === true) bytes[index] = 1;
    else if (values[index] !== false) return undefined;
  }
  return `{"kind":"boolean","values":${encoder.buffer(bytes)}}`;
}

/**
 * @param {Encoder} encoder
 * @param {any[]} values
 */
function dateColumn(encoder, values) {
  const times = new Float64Array(values.length);
  try {
    for (let index = 0; index < values.length; index++) {
      times[index] = timeOf(values[index]);
      if (!(times[index] > EARLIEST_DATE && times[index] < LATEST_DATE)) return undefined;
    }
  } catch {
    return undefined; // It only inherits from Date.
  }
  return `{"kind":"date","values":${encoder.buffer(times)},${encoder.zone()}}`;
}

/**
 * The narrowest unsigned array that holds `numbers`, none of which is above `largest`.
 * @param {ArrayLike<number>} numbers
 * @param {number} largest
 */
const narrowed = (numbers, largest) =>
  new (largest < 2 ** 8 ? Uint8Array : largest < 2 ** 16 ? Uint16Array : Uint32Array)(numbers);

/**
 * @param {Encoder} encoder
 * @param {any[]} values
 */
function stringColumn(encoder, values) {
  for (let index = 0; index < values.length; index++) if (typeof values[index] !== "string") return undefined;
  const dictionary = dictionaryOf(values);
  const strings = dictionary?.strings ?? values;
  let length = 0;
  for (let index = 0; index < strings.length; index++) length += strings[index].length;
  encoder.reserve(length);

  const joined = strings.join("\0");
  let separators = 0;
  for (let at = joined.indexOf("\0"); at >= 0; at = joined.indexOf("\0", at + 1)) separators++;
  if (separators !== strings.length - 1) return undefined;
  const codes = dictionary ? `,"codes":${encoder.buffer(narrowed(dictionary.codes, strings.length))}` : "";
  return `{"kind":"string","count":${strings.length},"text":${encoder.buffer(toUtf8(joined))}${codes}}`;
}

/**
 * The distinct strings and each value's place among them, unless too few repeat for that to pay.
 * @param {string[]} values
 */
function dictionaryOf(values) {
  const most = Math.min(values.length / 2, 2 ** 16);
  const codes = new Uint32Array(values.length);
  /** @type {Map<string, number>} */
  const places = new Map();
  for (let index = 0; index < values.length; index++) {
    let code = places.get(values[index]);
    if (code === undefined) {
      code = places.size;
      if (code > most || (code > 2048 && code > 0.9 * index)) return undefined;
      places.set(values[index], code);
    }
    codes[index] = code;
  }
  return { strings: [...places.keys()], codes };
}

/**
 * @param {Encoder} encoder
 * @param {any[]} lists
 * @param {number} depth
 */
function listsColumn(encoder, lists, depth) {
  const lengths = new Uint32Array(lists.length);
  let total = 0;
  let longest = 0;
  for (let index = 0; index < lists.length; index++) {
    if (!Array.isArray(lists[index])) return undefined;
    lengths[index] = lists[index].length;
    total += lengths[index];
    longest = Math.max(longest, lengths[index]);
  }
  if (!encoder.claim(lists)) return undefined;
  encoder.count(total, depth);
  const elements = new Array(total);
  for (let index = 0, at = 0; index < lists.length; index++) {
    for (let place = 0; place < lengths[index]; place++) elements[at++] = lists[index][place];
  }
  try {
    const head = `"kind":"lists","count":${lists.length},"lengths":${encoder.buffer(narrowed(lengths, longest))}`;
    return `{${head},"elements":${encodeColumn(encoder, elements, depth + 1)}}`;
  } catch (error) {
    throw relocated(error, (place) => {
      let index = 0;
      while (place >= lengths[index]) place -= lengths[index++];
      return [place, index];
    });
  }
}

/** @typedef {{keys: string[], columns: any[][], cells: number, widths?: Uint32Array, order?: number[]}} Split */

/**
 * @param {Encoder} encoder
 * @param {any[]} rows
 * @param {number} depth
 */
function rowsColumn(encoder, rows, depth) {
  for (const _ in {}) return undefined; // `for in` would pick up what the page added to Object.prototype.
  let split;
  try {
    split = splitAlikeRows(encoder, rows) ?? splitUnlikeRows(encoder, rows);
  } catch (error) {
    if (error instanceof Refusal) throw error;
  }
  if (!split?.keys.length || !encoder.claim(rows)) return undefined;
  const { keys, columns, cells, widths, order } = split;
  encoder.count(cells, depth);

  let text = `{"kind":"rows","count":${rows.length},"keys":[${keys.map(quoteJson).join()}]`;
  if (widths && order) {
    text += `,"widths":${encoder.buffer(narrowed(widths, keys.length))}`;
    text += `,"order":${encoder.buffer(narrowed(order, keys.length))}`;
  }
  const encoded = keys.map((key, place) => {
    try {
      return encodeColumn(encoder, columns[place], depth + 1);
    } catch (error) {
      throw relocated(error, (index) => [
        key,
        [...rows.keys()].filter((row) => Object.hasOwn(rows[row], key))[index],
      ]);
    }
  });
  return `${text},"columns":[${encoded.join()}]}`;
}

/**
 * For rows that all have the same keys in the same order.
 * @param {Encoder} encoder
 * @param {any[]} rows
 * @returns {Split | undefined}
 */
function splitAlikeRows(encoder, rows) {
  const keys = Object.keys(rows[0]);
  const cells = keys.length * rows.length;
  if (Object.keys(rows[rows.length >> 1]).length !== keys.length || cells > LIMITS.MAX_ITEMS)
    return undefined;
  encoder.expect(cells);
  const columns = keys.map(() => new Array(rows.length));
  for (let index = 0; index < rows.length; index++) {
    const row = rows[index];
    let place = 0;
    for (const key in row) {
      if (key !== keys[place]) return undefined;
      columns[place++][index] = row[key];
    }
    if (place !== keys.length) return undefined;
  }
  return { keys, columns, cells };
}

/**
 * Keeps only the cells that exist, so that sparse rows cost no more than their content.
 * @param {Encoder} encoder
 * @param {any[]} rows
 * @returns {Split | undefined}
 */
function splitUnlikeRows(encoder, rows) {
  /** @type {Map<string, number>} */
  const places = new Map();
  /** @type {any[][]} */
  const columns = [];
  /** @type {number[]} */
  const order = [];
  const widths = new Uint32Array(rows.length);
  for (let index = 0; index < rows.length; index++) {
    const row = rows[index];
    const before = order.length;
    for (const key in row) {
      let place = places.get(key);
      if (place === undefined) {
        place = columns.push([]) - 1;
        places.set(key, place);
      }
      columns[place].push(row[key]);
      order.push(place);
    }
    widths[index] = order.length - before;
    encoder.expect(order.length);
    // Keys that are really data, such as ids, make no columns; and `Math` only looks like an empty row.
    if (columns.length > Math.max(4096, order.length / SHORT_COLUMN)) return undefined;
    if (!widths[index] && Symbol.toStringTag in row) return undefined;
  }
  return { keys: [...places.keys()], columns, cells: order.length, widths, order };
}
