// A `console` whose output becomes lines of text.
import { pageClock } from "./builtins.js";
import { previewOf } from "./preview.js";

/** The position of each is its number on the wire. */
export const CONSOLE_LEVELS = ["log", "info", "debug", "warn", "error"];

/** @param {unknown[]} values */
function consoleLine([first, ...rest]) {
  /** @param {string} code */
  const substitute = (code) => {
    if (code === "%%" || !rest.length) return code === "%%" ? "%" : code;
    const text = previewOf(rest.shift());
    if (code === "%c") return "";
    return /[di]/.test(code) ? String(Number.parseInt(text, 10)) : text;
  };
  const head = typeof first === "string" && rest.length ? first.replace(/%[sdifoOc%]/g, substitute) : first;
  return [head, ...rest].map((value) => previewOf(value)).join(" ");
}

/**
 * @param {(level: string, text: string) => void} write
 * @returns {Console}
 */
export function createConsole(write) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  /** @type {Map<string, number>} */
  const timers = new Map();
  let indent = "";
  /** @param {string} level */
  const at =
    (level) =>
    (/** @type {unknown[]} */ ...values) =>
      write(level, indent + (values.length ? consoleLine(values) : ""));
  const [log, info, debug, warn, error] = CONSOLE_LEVELS.map(at);
  const timeLog = (label = "default") =>
    log(`${label}: ${(pageClock() - Number(timers.get(label))).toFixed(1)} ms`);
  const group = (/** @type {unknown[]} */ ...values) => {
    if (values.length) log(...values);
    indent += "  ";
  };
  return {
    ...console,
    ...{ log, info, debug, warn, error, group, timeLog },
    dir: (value) => log(value),
    dirxml: log,
    trace: log,
    groupCollapsed: group,
    timeEnd: timeLog,
    time: (label = "default") => void timers.set(label, pageClock()),
    countReset: (label = "default") => void counts.delete(label),
    count(label = "default") {
      counts.set(label, (counts.get(label) ?? 0) + 1);
      log(`${label}: ${counts.get(label)}`);
    },
    groupEnd() {
      indent = indent.slice(2);
    },
    assert(condition, ...values) {
      if (!condition) error("Assertion failed:", ...values);
    },
    table(rows) {
      if (Object(rows) !== rows) log(rows);
      else for (const [key, row] of Object.entries(rows)) log("%s %o", key, row);
    },
  };
}
