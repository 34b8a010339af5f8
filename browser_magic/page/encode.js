// JavaScript values to payloads. The text is written by hand, so no `toJSON` of the page's can change it.
import { classOf, quoteJson, timeOf, timeZone } from "./builtins.js";
import { encodeColumn } from "./columns.js";
import { inMegabytes, Refusal, refusedAt, sizeOfPart, TYPED_FORMATS, toUtf8 } from "./payload.js";
import { isDomNode, isErrorObject, labelOf, previewOf } from "./preview.js";

/** @import {Part, Payload} from "./payload.js" */

/** From this length an array travels as columns, and a string as a buffer. */
const LONG_ARRAY = 256;
const LONG_TEXT = 1 << 16;
/** A Map holds at most 2^24 entries. */
const SEEN_PER_MAP = 1 << 23;

/** @type {Map<string, string>} */
const quotedKeys = new Map();

/**
 * The value as it is now. Throws a `Refusal` if it passes a limit.
 * @param {unknown} value
 * @returns {Payload}
 */
export function encodeValue(value) {
  const encoder = new Encoder();
  try {
    const text = encoder.value(value, 0);
    if (text.length + encoder.buffered > LIMITS.MAX_VALUE_BYTES) throw tooLarge();
    return { text, buffers: encoder.buffers, size: text.length + encoder.buffered };
  } catch (error) {
    throw error instanceof RangeError && /string length/i.test(error.message) ? tooLarge() : error;
  }
}

function tooLarge() {
  return new Refusal(
    `the value is over the limit of ${inMegabytes(LIMITS.MAX_VALUE_BYTES)}. Take it in parts.`,
  );
}

/** @param {string} label */
const opaqueTag = (label) => `{"$":"opaque","v":${quoteJson(label)}}`;

/** @param {number} number */
function numberText(number) {
  if (Number.isSafeInteger(number)) return number === 0 && 1 / number < 0 ? "-0.0" : `${number}`;
  if (!Number.isFinite(number)) return `{"$":"number","v":"${number}"}`;
  // As plain digits, Python would read a rounded number as an exact integer.
  return Number.isInteger(number) ? number.toExponential() : `${number}`;
}

/** @param {string} key */
function keyText(key) {
  let text = quotedKeys.get(key);
  if (text === undefined) {
    text = `${quoteJson(key)}:`;
    if (quotedKeys.size > 4096) quotedKeys.clear();
    if (key.length < 100) quotedKeys.set(key, text);
  }
  return text;
}

/**
 * Whether a Python dict can hold all of a Map's keys apart: it takes 1, 1n and true for the same.
 * @param {Map<unknown, unknown>} map
 */
function hasDictKeys(map) {
  const keys = new Set();
  for (const key of map.keys()) {
    if (typeof key === "string") keys.add(key.toWellFormed());
    else if (key == null) keys.add(null);
    else if (Object(key) === key || typeof key === "symbol") return false;
    else keys.add(typeof key === "number" && !Number.isInteger(key) ? key : BigInt(/** @type {any} */ (key)));
  }
  return keys.size === map.size;
}

/** Writes one value. Containers are numbered as they are met, so that a second meeting is a reference. */
export class Encoder {
  /** @type {Part[]} */
  buffers = [];
  buffered = 0;
  #inline = 0;
  #items = 0;
  #numbered = 0;
  /** @type {Map<object, number> | undefined} */
  #seen;
  /** @type {Map<object, number>[] | undefined} */
  #seenEarlier;
  /**
   * The first container, kept apart so that a flat message needs no Map.
   * @type {object | undefined}
   */
  #root;
  #zone = "";

  /**
   * @param {any} value
   * @param {number} depth
   * @returns {string}
   */
  value(value, depth) {
    switch (typeof value) {
      case "number":
        return numberText(value);
      case "string":
        return this.#text(value);
      case "boolean":
        return value ? "true" : "false";
      case "bigint":
        return `{"$":"bigint","v":"${value.toString(16)}"}`;
      case "object":
        return value === null ? "null" : this.#object(value, depth);
      case "undefined":
        return "null";
      default:
        return opaqueTag(labelOf(value));
    }
  }

  /**
   * The elements of `values`, one by one, as a JSON array.
   * @param {ArrayLike<unknown>} values
   * @param {number} depth
   */
  each(values, depth) {
    let text = "[";
    let index = 0;
    try {
      for (const length = values.length; index < length; index++) {
        text += index ? `,${this.value(values[index], depth)}` : this.value(values[0], depth);
      }
    } catch (error) {
      throw refusedAt(error, index);
    }
    return `${text}]`;
  }

  /**
   * A reference to `data`, which must not change afterwards.
   * @param {ArrayBufferView | Blob} data
   */
  buffer(data, format = TYPED_FORMATS[classOf(data)]) {
    const view = ArrayBuffer.isView(data) && new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    const part = /** @type {Part} */ (view || data);
    this.reserve(sizeOfPart(part));
    this.buffered += sizeOfPart(part);
    return `[${this.buffers.push(part) - 1},"${format}"]`;
  }

  /** @param {number} bytes */
  reserve(bytes) {
    if (this.#inline + this.buffered + bytes > LIMITS.MAX_VALUE_BYTES) throw tooLarge();
  }

  /**
   * Account for the items of containers at `depth`.
   * @param {number} items
   * @param {number} depth
   */
  count(items, depth) {
    this.#items += items;
    if (depth >= LIMITS.MAX_DEPTH) {
      throw new Refusal(`the value is nested deeper than the limit of ${LIMITS.MAX_DEPTH}.`);
    }
    this.expect(0);
  }

  /** @param {number} items */
  expect(items) {
    if (this.#items + items > LIMITS.MAX_ITEMS) {
      const limit = LIMITS.MAX_ITEMS.toLocaleString("en");
      throw new Refusal(
        `the value is over the limit of ${limit} items. Take it in parts, or as typed arrays.`,
      );
    }
  }

  /**
   * Number all of `containers`, unless one of them has been met before.
   * @param {object[]} containers
   */
  claim(containers) {
    if (containers.length > SEEN_PER_MAP) return false;
    const seen = this.#roomFor(containers.length);
    for (let index = 0; index < containers.length; index++) {
      if (this.#numberOf(containers[index]) !== undefined) {
        while (index--) seen.delete(containers[index]);
        return false;
      }
      seen.set(containers[index], this.#numbered + index);
    }
    this.#numbered += containers.length;
    return true;
  }

  zone() {
    this.#zone ||= `"zone":${quoteJson(timeZone())}`;
    return this.#zone;
  }

  /** @param {number} entries */
  #roomFor(entries) {
    if (this.#seen && this.#seen.size + entries <= SEEN_PER_MAP) return this.#seen;
    if (this.#seen) this.#seenEarlier = [...(this.#seenEarlier ?? []), this.#seen];
    this.#seen = new Map();
    return this.#seen;
  }

  /** @param {object} value */
  #numberOf(value) {
    if (value === this.#root) return 0;
    return this.#seen?.get(value) ?? this.#seenEarlier?.find((seen) => seen.has(value))?.get(value);
  }

  /** @param {object} identity */
  #number(identity) {
    if (this.#numbered) this.#roomFor(1).set(identity, this.#numbered);
    else this.#root = identity;
    this.#numbered++;
  }

  /** @param {string} text */
  #text(text) {
    if (text.length > 256) this.reserve(text.length);
    if (text.length >= LONG_TEXT) return `{"$":"text","v":${this.buffer(toUtf8(text))}}`;
    this.#inline += text.length;
    return quoteJson(text);
  }

  /**
   * @param {any} value
   * @param {number} depth
   */
  #object(value, depth) {
    const number = this.#numberOf(value);
    if (number !== undefined) return `{"$":"ref","v":${number}}`;
    const numbered = this.#numbered;
    try {
      if (Array.isArray(value)) return this.#list(value, value, depth);
      if (Object.getPrototypeOf(value) !== Object.prototype) return this.#instance(value, depth);
      const keys = Object.keys(value);
      if (!keys.length && classOf(value) !== "Object") return opaqueTag(labelOf(value));
      return this.#fields(value, value, keys, depth);
    } catch (error) {
      // Once it has a number, part of it has been written, and that cannot be taken back.
      if (error instanceof Refusal || error instanceof RangeError || numbered !== this.#numbered) throw error;
      return opaqueTag(labelOf(value));
    }
  }

  /**
   * @param {object} identity
   * @param {unknown[]} items
   * @param {number} depth
   */
  #list(identity, items, depth) {
    this.count(items.length, depth);
    this.#number(identity);
    if (items.length < LONG_ARRAY) return this.each(items, depth + 1);
    return `{"$":"column","v":${encodeColumn(this, items, depth + 1)}}`;
  }

  /**
   * @param {object} identity
   * @param {any} object
   * @param {string[]} keys
   * @param {number} depth
   */
  #fields(identity, object, keys, depth) {
    this.count(keys.length, depth);
    this.#number(identity);
    const asPairs = keys.includes("$");
    let text = "";
    let index = 0;
    try {
      for (; index < keys.length; index++) {
        const key = asPairs ? `${quoteJson(keys[index])},` : keyText(keys[index]);
        text += `${index ? "," : ""}${key}${this.#field(object, keys[index], depth + 1)}`;
      }
    } catch (error) {
      throw refusedAt(error, keys[index]);
    }
    return asPairs ? `{"$":"object","v":[${text}]}` : `{${text}}`;
  }

  /**
   * @param {any} object
   * @param {string} key
   * @param {number} depth
   */
  #field(object, key, depth) {
    let value;
    try {
      value = object[key];
    } catch (error) {
      return opaqueTag(`getter that threw ${previewOf(error)}`);
    }
    return this.value(value, depth);
  }

  /**
   * Anything but an array or a plain object of this frame's.
   * @param {any} value
   * @param {number} depth
   * @returns {string}
   */
  #instance(value, depth) {
    const name = classOf(value);
    if (name === "Date") {
      const time = timeOf(value);
      return Number.isNaN(time) ? "null" : `{"$":"date","v":${time},${this.zone()}}`;
    }
    if (ArrayBuffer.isView(value) || /^(ArrayBuffer|SharedArrayBuffer|Blob|File)$/.test(name)) {
      return this.#binary(value, name);
    }
    if (value.window === value || isDomNode(value)) return opaqueTag(labelOf(value));
    if (isErrorObject(value)) return this.#fields(value, value, ["name", "message", "stack"], depth);
    if (/^(URL|RegExp|Location)$/.test(name)) return this.#text(String(value));
    if (/^(Number|String|Boolean|BigInt)$/.test(name)) return this.value(value.valueOf(), depth);
    if (name === "Map" && hasDictKeys(value)) {
      this.count(value.size, depth);
      this.#number(value);
      return `{"$":"map","v":${this.each([...value].flat(), depth + 1)}}`;
    }

    const prototype = Object.getPrototypeOf(value);
    const isPlain = name === "Object" && (!prototype || !Object.getPrototypeOf(prototype));
    const isIterable = !isPlain && typeof value[Symbol.iterator] === "function";
    if (isIterable && (name !== "Object" || typeof value.next === "function"))
      return this.#iterated(value, depth);
    // One on Object.prototype is the page's patch, not this class's own idea of its JSON.
    if (!isPlain && typeof value.toJSON === "function" && value.toJSON !== /** @type {any} */ ({}).toJSON) {
      const json = value.toJSON();
      if (json !== value) return this.#standIn(value, json, depth);
    }
    const keys = Object.keys(value);
    if (isPlain || keys.length) return this.#fields(value, value, keys, depth);
    return isIterable ? this.#iterated(value, depth) : opaqueTag(labelOf(value));
  }

  /**
   * @param {object} value
   * @param {any} json
   * @param {number} depth
   */
  #standIn(value, json, depth) {
    this.count(0, depth);
    // Each step of a chain of `toJSON`s counts as a level, so that an endless one is refused.
    const text = this.value(json, typeof json?.toJSON === "function" ? depth + 1 : depth);
    const number = Object(json) === json ? this.#numberOf(json) : undefined;
    if (number !== undefined) this.#roomFor(1).set(value, number);
    return text;
  }

  /**
   * @param {any} iterable
   * @param {number} depth
   */
  #iterated(iterable, depth) {
    const isBounded = /^(Set|Map)$/.test(classOf(iterable));
    const items = [];
    try {
      for (const item of iterable) {
        if (items.push(item) > LIMITS.MAX_ITERATOR_ITEMS && !isBounded) {
          const limit = LIMITS.MAX_ITERATOR_ITEMS.toLocaleString("en");
          throw new Refusal(
            `the iterator passed the limit of ${limit} items. End it sooner, as with .take(n).`,
          );
        }
      }
    } catch (error) {
      throw error instanceof Refusal ? error : new Refusal(`the iterator threw ${previewOf(error)}`);
    }
    return this.#list(iterable, items, depth);
  }

  /**
   * @param {any} value
   * @param {string} name
   */
  #binary(value, name) {
    const format = TYPED_FORMATS[name];
    let data = value;
    if (!/^(Blob|File)$/.test(name)) {
      this.reserve(value.byteLength);
      data = new Uint8Array(value.buffer ?? value, value.byteOffset ?? 0, value.byteLength).slice();
    }
    this.#number(value);
    return `{"$":"${format ? "typed" : "bytes"}","v":${this.buffer(data, format ?? "B")}}`;
  }
}
