// Payloads to JavaScript values.
import { dateAt, dateAtWallTime, parseJson } from "./builtins.js";
import { fromUtf8, TYPED_ARRAYS } from "./payload.js";

/** @import {Received} from "./payload.js" */
/** @typedef {(number: number) => Function} FunctionMaker */

/** Quotes inside strings are escaped, so this is always the start of a tag. */
const TAG_START = '{"$":';

/**
 * @param {Received} payload
 * @param {FunctionMaker} makeFunction
 */
export function decodeValue({ text, buffers }, makeFunction) {
  const tree = parseJson(text);
  return text.includes(TAG_START) ? new Reviver(buffers, makeFunction).revive(tree) : tree;
}

/**
 * The values of a JSON array whose elements were encoded one by one.
 * @param {Received} payload
 * @param {FunctionMaker} makeFunction
 * @returns {unknown[]}
 */
export function decodeBatch({ text, buffers }, makeFunction) {
  /** @type {unknown[]} */
  const trees = parseJson(text);
  return text.includes(TAG_START)
    ? trees.map((tree) => new Reviver(buffers, makeFunction).revive(tree))
    : trees;
}

/**
 * Unlike assignment, this takes `__proto__` for an ordinary key.
 * @param {object} object
 * @param {string} key
 * @param {unknown} value
 */
function defineField(object, key, value) {
  Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}

/** Replaces tags in a parsed tree. Containers are numbered in the order that the encoder met them. */
class Reviver {
  /** @type {unknown[]} */
  #numbered = [];
  #buffers;
  #makeFunction;

  /**
   * @param {Received["buffers"]} buffers
   * @param {FunctionMaker} makeFunction
   */
  constructor(buffers, makeFunction) {
    this.#buffers = buffers;
    this.#makeFunction = makeFunction;
  }

  /**
   * @param {any} node
   * @returns {any}
   */
  revive(node) {
    if (typeof node !== "object" || node === null) return node;
    if (Array.isArray(node)) return this.#fill(this.#number(node));
    if (Object.hasOwn(node, "$")) return this.#tag(node);
    for (const key of Object.keys(this.#number(node))) {
      if (typeof node[key] === "object") node[key] = this.revive(node[key]);
    }
    return node;
  }

  /**
   * @template T
   * @param {T} value
   */
  #number(value) {
    this.#numbered.push(value);
    return value;
  }

  /** @param {any[]} items */
  #fill(items) {
    for (let index = 0; index < items.length; index++) {
      if (typeof items[index] === "object") items[index] = this.revive(items[index]);
    }
    return items;
  }

  /** @param {[number, string]} reference a buffer's index and its `struct` format */
  #view([index, format]) {
    const { buffer, byteOffset, byteLength } = this.#buffers[index];
    const Type = TYPED_ARRAYS[format];
    return new Type(buffer, byteOffset, byteLength / Type.BYTES_PER_ELEMENT);
  }

  /** @param {any} node */
  #tag({ $: tag, v: value, wall }) {
    switch (tag) {
      case "number":
        return Number(value);
      case "bigint":
        return value[0] === "-" ? -BigInt(`0x${value.slice(1)}`) : BigInt(`0x${value}`);
      case "date":
        return (wall ? dateAtWallTime : dateAt)(value);
      case "text":
        return fromUtf8(this.#view(value));
      case "bytes":
      case "typed":
        // A copy, so that its `.buffer` holds nothing else.
        return this.#number(this.#view(value).slice());
      case "object":
        return this.#pairs({}, value, defineField);
      case "map":
        return this.#pairs(new Map(), value, (map, key, item) => map.set(key, item));
      case "set": {
        const set = this.#number(new Set());
        for (const item of this.#fill(value)) set.add(item);
        return set;
      }
      case "ref":
        return this.#numbered[value];
      case "function":
        return this.#makeFunction(value);
      default: {
        const number = this.#numbered.push(undefined) - 1;
        this.#numbered[number] = this.#column(value);
        return this.#numbered[number];
      }
    }
  }

  /**
   * @template T
   * @param {T} target
   * @param {any[]} flat
   * @param {(target: T, key: any, value: unknown) => void} put
   */
  #pairs(target, flat, put) {
    this.#number(target);
    this.#fill(flat);
    for (let index = 0; index < flat.length; index += 2) put(target, flat[index], flat[index + 1]);
    return target;
  }

  /**
   * @param {any} column
   * @returns {any[]}
   */
  #column(column) {
    switch (column.kind) {
      case "any":
        return this.#fill(column.values);
      case "number":
        return mapped(this.#view(column.values), (number) => number);
      case "boolean":
        return mapped(this.#view(column.values), (byte) => byte !== 0);
      case "date":
        return mapped(this.#view(column.values), column.wall ? dateAtWallTime : dateAt);
      case "string": {
        const strings = fromUtf8(this.#view(column.text)).split("\0");
        return column.codes ? mapped(this.#view(column.codes), (code) => strings[code]) : strings;
      }
      case "gaps": {
        const values = this.#column(column.values);
        let next = 0;
        return mapped(this.#view(column.present), (present) => (present ? values[next++] : null));
      }
      default:
        return this.#rows(column);
    }
  }

  /**
   * Python never refers to a table's rows, so their numbers are only passed over.
   * @param {{count: number, keys: string[], columns: unknown[]}} table
   */
  #rows({ count, keys, columns }) {
    this.#numbered.length += count;
    const values = columns.map((column) => this.#column(column));
    const blank = Object.fromEntries(keys.map((key) => [key, null]));
    const rows = new Array(count);
    for (let index = 0; index < count; index++) {
      const row = { ...blank };
      for (let place = 0; place < keys.length; place++) row[keys[place]] = values[place][index];
      rows[index] = row;
    }
    return rows;
  }
}

/**
 * `Array.from(numbers, convert)`, several times faster.
 * @param {ArrayLike<number>} numbers
 * @param {(number: number) => unknown} convert
 */
function mapped(numbers, convert) {
  const values = new Array(numbers.length);
  for (let index = 0; index < numbers.length; index++) values[index] = convert(numbers[index]);
  return values;
}
