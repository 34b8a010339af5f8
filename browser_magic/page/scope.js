// The names that a script sees: kept ones, its own versions of the page's, and what safe mode allows.
import { cancelTimer, startTimer } from "./builtins.js";
import { createConsole } from "./console.js";
import { createMagic } from "./magic.js";

/** @import {Run} from "./run.js" */
/** @import {Options} from "./runtime.js" */
/** @typedef {Record<string, any>} Scope */

const SAFE_GLOBALS = new Set(
  `AggregateError Array ArrayBuffer BigInt BigInt64Array BigUint64Array Boolean DataView Date Error Float32Array
  Float64Array Infinity Int16Array Int32Array Int8Array Intl Iterator JSON Map Math NaN Number Object Promise Proxy
  RangeError ReferenceError Reflect RegExp Set String Symbol SyntaxError TextDecoder TextEncoder TypeError URIError URL
  URLSearchParams Uint16Array Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakRef WeakSet AbortController
  AbortSignal Blob atob btoa decodeURI decodeURIComponent encodeURI encodeURIComponent isFinite isNaN parseFloat
  parseInt queueMicrotask structuredClone undefined`.split(/\s+/),
);

const repeatTimer = globalThis.setInterval.bind(globalThis);
const requestFrame = globalThis.requestAnimationFrame.bind(globalThis);
const cancelFrame = globalThis.cancelAnimationFrame.bind(globalThis);

/**
 * @param {(callback: any, ...rest: any[]) => number} start
 * @param {(id: number) => void} clear
 * @returns {(run: Run) => Function}
 */
const ownedTimer =
  (start, clear) =>
  (run) =>
  (/** @type {unknown} */ callback, /** @type {unknown[]} */ ...rest) =>
    run.owner.timer(start, clear, callback, rest, start === repeatTimer);

/**
 * @param {(id: number) => void} clear
 * @returns {(run: Run) => Function}
 */
const ownedClear = (clear) => (run) => (/** @type {number} */ id) =>
  (run.runtime.timersOf(clear).get(id) ?? clear)(id);

/**
 * What a script gets in place of the page's globals. Each finds its run when it is called.
 * @type {Map<string, (run: Run) => unknown>}
 */
const OWNED = new Map(
  Object.entries({
    console: (/** @type {Run} */ run) => createConsole((level, text) => run.owner.log(level, text)),
    fetch: (/** @type {Run} */ run) => {
      // Taken now, so that a script can put its own wrapper around this on `window`.
      const pageFetch = globalThis.fetch;
      return (/** @type {any} */ input, /** @type {any} */ init) => run.owner.fetch(input, init, pageFetch);
    },
    setTimeout: ownedTimer(startTimer, cancelTimer),
    setInterval: ownedTimer(repeatTimer, cancelTimer),
    requestAnimationFrame: ownedTimer(requestFrame, cancelFrame),
    clearTimeout: ownedClear(cancelTimer),
    clearInterval: ownedClear(cancelTimer),
    cancelAnimationFrame: ownedClear(cancelFrame),
    $await$: (/** @type {Run} */ run) => (/** @type {unknown} */ value, /** @type {number} */ line) =>
      run.owner.guard(value, run.owner === run ? line : undefined),
  }),
);

/**
 * @param {string} name
 * @param {string[]} exposed
 */
function withheld(name, exposed) {
  const offer = exposed.length ? `it has ${exposed.join(", ")}` : "it has nothing of the page's";
  return new ReferenceError(
    `${name} is not available in safe mode: besides the standard built-ins, ${offer}.`,
  );
}

/**
 * @param {Run} run
 * @param {string[]} [exposed] given in safe mode
 * @param {object} [extras] what only a bridge has
 */
export function magicOf(run, exposed, extras) {
  /** @type {Record<string, unknown>} */
  const members = { ...createMagic(() => run.owner) };
  if (exposed) {
    for (const name of Object.keys(members)) {
      members[name] = () => {
        throw withheld(`magic.${name}`, exposed);
      };
    }
  }
  return {
    ...members,
    ...extras,
    sleep: (/** @type {number} */ ms) => run.owner.sleep(ms),
    get signal() {
      return run.owner.scriptSignal;
    },
  };
}

/**
 * A scope that answers for every name, so that none reaches the page unless it is allowed.
 * @param {Scope} scope
 * @param {string[]} exposed
 * @param {string[]} probed names under `typeof`, which must not throw
 * @returns {Scope}
 */
export function safeScope(scope, exposed, probed) {
  return new Proxy(scope, {
    has: () => true,
    get(_, name) {
      if (typeof name === "symbol") return undefined;
      if (name in scope) return scope[name];
      if (SAFE_GLOBALS.has(name) || exposed.includes(name)) return /** @type {Scope} */ (globalThis)[name];
      if (probed.includes(name)) return undefined;
      throw withheld(name, exposed);
    },
    set(_, name, value) {
      if (!(name in scope))
        throw new ReferenceError(`${String(name)} is not declared, as safe mode requires.`);
      return Reflect.set(scope, name, value);
    },
  });
}

/**
 * The value of each of the script's parameters. They are the names whose lookup has to be fast or its own.
 * @param {Run} run
 * @param {Scope} scope
 * @param {Options} options
 * @param {{magic?: object, names?: Scope}} own what only a bridge has
 */
export function argumentsFor(run, scope, { parameters, safe, probed }, { magic, names = {} }) {
  return parameters.map((name) => {
    if (Object.hasOwn(names, name)) return names[name];
    if (name in scope) return scope[name];
    if (name === "magic") return magicOf(run, safe, magic);
    if (safe && !safe.includes(name) && (name === "fetch" || !(OWNED.has(name) || SAFE_GLOBALS.has(name)))) {
      if (probed.includes(name)) return undefined;
      return () => {
        throw withheld(name, safe);
      };
    }
    return OWNED.get(name)?.(run) ?? /** @type {Scope} */ (globalThis)[name];
  });
}
