// The built-ins that values and errors depend on, in their native form even if the page has patched them.

const { apply: applyFunction, getPrototypeOf: prototypeOf } = Reflect;
const functionSource = Function.prototype.toString;
const objectTag = Object.prototype.toString;

/** @param {unknown} fn */
const isNativeFunction = (fn) =>
  typeof fn === "function" &&
  /^function \w+\(\) \{\s*\[native code\]\s*\}$/.test(applyFunction(functionSource, fn, []));

/**
 * This window if it is untouched, else a blank frame's. Its functions go on working once it is removed.
 * @returns {typeof globalThis}
 */
function pristineRealm() {
  const needed = [globalThis.JSON?.parse, globalThis.JSON?.stringify, Date, Date.prototype?.getTime];
  if (needed.every(isNativeFunction)) return globalThis;
  const frame = document.createElement("iframe");
  try {
    document.documentElement.append(frame);
    const blank = /** @type {any} */ (frame.contentWindow);
    return /** @type {any} */ ({ JSON: blank.JSON, Date: blank.Date });
  } catch {
    return globalThis; // A sandboxed page cannot look into its own frames.
  } finally {
    frame.remove();
  }
}

const realm = pristineRealm();
const { parse: realmParse, stringify: realmStringify } = realm.JSON;
const RealmDate = realm.Date;
const realmGetTime = RealmDate.prototype.getTime;
const cloneIntoPage = globalThis.structuredClone.bind(globalThis);

/** @type {<T>(value: T) => T} */
const adopt = realm === globalThis ? (value) => value : cloneIntoPage;

/** @type {PromiseConstructor} */
export const NativePromise = /** @type {any} */ (prototypeOf((async () => {})())).constructor;
export const startTimer = globalThis.setTimeout.bind(globalThis);
export const cancelTimer = globalThis.clearTimeout.bind(globalThis);
export const pageClock = performance.now.bind(performance);

/** @param {string} text */
export const parseJson = (text) => adopt(realmParse(text));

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
