// What a page offers. Only names, types and sizes leave it, since values may be secrets, and no getter runs.

const MEMBERS_LISTED = 12;
const BROWSER_GLOBALS = new Set(
  `Atomics CSS GPUBufferUsage GPUColorWrite GPUMapMode GPUShaderStage GPUTextureUsage Infinity InstallTrigger Intl
   JSON Math NaN Reflect Temporal WebAssembly chrome console globalThis netscape undefined`.split(/\s+/),
);

/** @param {unknown} value */
function looksNative(value) {
  return (
    typeof value === "function" && /\{\s*\[native code\]\s*\}$/.test(Function.prototype.toString.call(value))
  );
}

/**
 * The names on `value` and on the page's own classes above it, with `()` after the methods.
 * @param {object} value
 */
function memberNames(value) {
  /** @type {string[]} */
  const names = [];
  for (let level = value; level && names.length < MEMBERS_LISTED; level = Object.getPrototypeOf(level)) {
    if (level !== value && looksNative(Object.getOwnPropertyDescriptor(level, "constructor")?.value)) break;
    const keys = level === value ? Object.keys(level) : Object.getOwnPropertyNames(level);
    for (const key of keys.filter((name) => name !== "constructor").slice(0, MEMBERS_LISTED)) {
      names.push(typeof Object.getOwnPropertyDescriptor(level, key)?.value === "function" ? `${key}()` : key);
    }
  }
  return names.slice(0, MEMBERS_LISTED);
}

/**
 * @param {string} name
 * @param {any} value
 */
function describeGlobal(name, value) {
  const row = { name, type: /** @type {string} */ (typeof value), size: /** @type {number | null} */ (null) };
  if (typeof value === "string") return { ...row, size: value.length, members: [] };
  if (Object(value) !== value) return { ...row, type: value === null ? "null" : row.type, members: [] };
  try {
    if (value instanceof Element)
      return { ...row, type: `<${value.localName}>`, members: memberNames(value) };
    if (row.type === "object") row.type = Object.getPrototypeOf(value)?.constructor?.name || "Object";
    if (value instanceof Map || value instanceof Set) return { ...row, size: value.size, members: [] };
    if (Array.isArray(value) || ArrayBuffer.isView(value)) {
      const { length, 0: first } = /** @type {any[]} */ (value);
      const isRecord = first && typeof first === "object" && !Array.isArray(first);
      return { ...row, size: length ?? null, members: isRecord ? memberNames(first) : [] };
    }
    const size = Object.keys(value).length;
    return { ...row, size: size || row.type !== "function" ? size : null, members: memberNames(value) };
  } catch {
    // A revoked proxy, or another origin's window.
    return { ...row, members: [] };
  }
}

/** @param {[string, () => unknown][]} readers */
export function describeLexicals(readers) {
  return readers.flatMap(([name, read]) => {
    try {
      return [describeGlobal(name, read())];
    } catch {
      return []; // Its script failed before declaring it.
    }
  });
}

function pageGlobals() {
  return Object.getOwnPropertyNames(window).flatMap((name) => {
    if (BROWSER_GLOBALS.has(name) || /^\d+$/.test(name)) return [];
    const { get, value, enumerable } = Object.getOwnPropertyDescriptor(window, name) ?? {};
    if (get) return looksNative(get) ? [] : [{ name, type: "getter", size: null, members: [] }];
    const isBuiltIn = looksNative(value) && (value.name === name || !enumerable);
    return isBuiltIn ? [] : [describeGlobal(name, value)];
  });
}

export function inspectPage() {
  const loaded = /** @type {PerformanceResourceTiming[]} */ (performance.getEntriesByType("resource"));
  const calls = loaded.filter((entry) => ["fetch", "xmlhttprequest"].includes(entry.initiatorType));
  return {
    globals: pageGlobals(),
    calls: calls.map((entry) => ({ url: entry.name, bytes: entry.decodedBodySize })),
    loaded: loaded.length,
    frames: [...document.querySelectorAll("iframe")].map(({ name, src }) => ({ name, url: src })),
  };
}
