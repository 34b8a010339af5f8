// The names that Tab can complete in a notebook cell.
import { magicOf } from "./scope.js";

/** @import {Run} from "./run.js" */

const MOST_COMPLETIONS = 500;
/** Listing the keys of a longer array or string would hold up the page. */
const LONGEST_LISTED = 10_000;

/**
 * `value` and its prototypes.
 * @param {unknown} value
 */
function levelsOf(value) {
  /** @type {any[]} */
  const levels = [];
  for (let level = value == null ? null : Object(value); level; level = Object.getPrototypeOf(level))
    levels.push(level);
  return levels;
}

/**
 * A property, unless reading it would run a getter that is not the browser's own.
 * @param {unknown} value
 * @param {string} name
 */
function readQuietly(value, name) {
  const property = levelsOf(value)
    .map((level) => Object.getOwnPropertyDescriptor(level, name))
    .find(Boolean);
  if (!property?.get) return property?.value;
  const isNative = /^function (get )?\w+\(\) \{\s*\[native code\]/.test(
    Function.prototype.toString.call(property.get),
  );
  return isNative ? property.get.call(value) : undefined;
}

/**
 * @param {object[]} levels
 * @param {string} typed
 */
function namesOn(levels, typed) {
  /** @type {Map<string, string>} */
  const kinds = new Map();
  for (const level of levels) {
    const size = ArrayBuffer.isView(level)
      ? level.byteLength
      : Object.getOwnPropertyDescriptor(level, "length")?.value;
    for (const name of size > LONGEST_LISTED ? ["length"] : Object.getOwnPropertyNames(level).sort()) {
      if (!name.startsWith(typed) || kinds.has(name) || kinds.size === MOST_COMPLETIONS) continue;
      const isFunction = typeof Object.getOwnPropertyDescriptor(level, name)?.value === "function";
      kinds.set(name, isFunction ? "function" : "property");
    }
  }
  return [...kinds];
}

/**
 * Makes a function that lists the name and kind of each property that starts with `typed`, on what the names
 * in `path` lead to. It has to pass V8's check for side effects, which refuses even an object spread.
 * @param {Run} run
 */
export function completerFor(run) {
  /** @type {Record<string, unknown>[]} */
  const scopes = [run.kept, { __proto__: null, magic: magicOf(run) }];
  /**
   * @param {string[]} path
   * @param {string} typed
   * @param {() => unknown} [readGlobal] reads `path[0]`; given only under that check, so any getter may be tried
   */
  return (path, typed, readGlobal) => {
    if (!path.length) return namesOn([...scopes, ...levelsOf(globalThis)], typed);
    /** @type {(value: any, name: string) => unknown} */
    const read = readGlobal ? (value, name) => value?.[name] : readQuietly;
    const scope = scopes.find((names) => path[0] in names);
    const root = scope || !readGlobal ? read(scope ?? globalThis, path[0]) : readGlobal();
    return namesOn(levelsOf(path.slice(1).reduce(read, root)), typed);
  };
}
