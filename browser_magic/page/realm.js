// The built-ins that our code depends on, in their native form even if the page has replaced them.
// `bundle` puts this module first, so every other one gets its `Map` and `Set` without asking.

const functionSource = Function.prototype.toString;

/** @param {unknown} fn */
const isNative = (fn) =>
  typeof fn === "function" &&
  /^function \w+\(\) \{\s*\[native code\]\s*\}$/.test(Reflect.apply(functionSource, fn, []));

/**
 * This window's `name` if it is untouched, else a blank frame's, which goes on working once that is removed.
 * @template {"JSON" | "Date" | "Map" | "Set"} Name
 * @param {Name} name
 * @param {(value: any) => unknown[]} functionsOf those of it that have to be native
 * @returns {(typeof globalThis)[Name]}
 */
function pristine(name, functionsOf = (value) => [value]) {
  const own = globalThis[name];
  if (own && functionsOf(own).every(isNative)) return own;
  const frame = document.createElement("iframe");
  try {
    document.documentElement.append(frame);
    return /** @type {any} */ (frame.contentWindow)[name];
  } catch {
    return own; // A sandboxed page cannot look into its own frames.
  } finally {
    frame.remove();
  }
}

export const RealmJson = pristine("JSON", (json) => [json.parse, json.stringify]);
export const RealmDate = pristine("Date", (date) => [date, date.prototype?.getTime]);
// biome-ignore lint/suspicious/noShadowRestrictedNames: old pages define a Map of their own
export const Map = pristine("Map");
// biome-ignore lint/suspicious/noShadowRestrictedNames: and a Set
export const Set = pristine("Set");
