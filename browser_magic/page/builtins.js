// Our own ways to JSON, dates, promises and time, which nothing that the page patches can change.
import { RealmDate, RealmJson } from "./realm.js";

const { apply: applyFunction, getPrototypeOf: prototypeOf } = Reflect;
const objectTag = Object.prototype.toString;
const { parse: realmParse, stringify: realmStringify } = RealmJson;
const realmGetTime = RealmDate.prototype.getTime;
const cloneIntoPage = globalThis.structuredClone.bind(globalThis);

/** @type {<T>(value: T) => T} */
const adopt = RealmJson === JSON && RealmDate === Date ? (value) => value : cloneIntoPage;

/** @type {PromiseConstructor} */
export const NativePromise = /** @type {any} */ (prototypeOf((async () => {})())).constructor;
export const startTimer = globalThis.setTimeout.bind(globalThis);
export const cancelTimer = globalThis.clearTimeout.bind(globalThis);
/** `performance.now()`, which an event also carries if the page has taken that name for itself. */
export const pageClock =
  performance instanceof Performance
    ? Performance.prototype.now.bind(performance)
    : () => new Event("").timeStamp;

/**
 * @param {string} text
 * @param {(key: string, value: any, context?: any) => unknown} [reviver]
 */
export const parseJson = (text, reviver) => adopt(realmParse(text, reviver));

/**
 * A JSON string in which a lone surrogate has become U+FFFD.
 * @param {string} text
 * @returns {string}
 */
export const quoteJson = (text) => realmStringify(text.toWellFormed());

/**
 * Throws for anything but a Date.
 * @param {unknown} date
 * @returns {number}
 */
export const timeOf = (date) => applyFunction(realmGetTime, date, []);

/** @param {number} time */
export const dateAt = (time) => adopt(new RealmDate(time));

/**
 * The Date at which the page's clock shows what UTC shows at `time`.
 * @param {number} time
 */
export function dateAtWallTime(time) {
  return adopt(new RealmDate(new RealmDate(time).toISOString().slice(0, -1)));
}

const zoneCache = { offsets: "", name: "" };

/** The page's time zone. Asking Intl is slow, so it is asked again only when the offsets change. */
export function timeZone() {
  const offsets = `${new RealmDate(0).getTimezoneOffset()} ${new RealmDate(1.72e12).getTimezoneOffset()} ${new RealmDate(1.735e12).getTimezoneOffset()}`;
  if (offsets !== zoneCache.offsets) {
    zoneCache.offsets = offsets;
    zoneCache.name = new Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC";
  }
  return zoneCache.name;
}

/**
 * The class that the engine reports, such as "Map", which also holds for values from other frames.
 * @param {unknown} value
 * @returns {string}
 */
export const classOf = (value) => applyFunction(objectTag, value, []).slice(8, -1);

/**
 * Call `fn` after the current microtasks.
 * @param {() => void} fn
 */
export async function afterMicrotask(fn) {
  await undefined;
  fn();
}

/**
 * Call `fn` in a task of its own. Unlike a timer, this is not slowed down in a hidden tab.
 * @param {() => void} fn
 */
export function inNextTask(fn) {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => {
    port1.close();
    fn();
  };
  port2.postMessage(0);
}
