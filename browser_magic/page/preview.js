// Values as short text, for the console and for what cannot leave the page.
import { classOf, quoteJson, timeOf } from "./builtins.js";

const PREVIEW_ITEMS = 100;
const PREVIEW_DEPTH = 3;

/**
 * What the value is, such as `div#chart` or `function draw`. Never throws.
 * @param {any} value
 * @returns {string}
 */
export function labelOf(value) {
  try {
    if (typeof value === "symbol") return value.toString();
    if (typeof value === "function") return `function ${value.name}`.trim();
    if (value.window === value) return "Window";
    if (typeof value.localName === "string" && value.classList) {
      const classes = [...value.classList].slice(0, 3).map((name) => `.${name}`);
      return `${value.localName}${value.getAttribute("id") ? `#${value.getAttribute("id")}` : ""}${classes.join("")}`;
    }
    const name = classOf(value);
    return name === "Object" ? value.constructor?.name || name : name;
  } catch {
    return "object that cannot be read";
  }
}

/** @param {any} value */
export const isDomNode = (value) => typeof value.nodeType === "number" && classOf(value) !== "Object";

/** @param {any} value */
export const isErrorObject = (value) =>
  value instanceof Error || /^(Error|DOMException)$/.test(classOf(value));

/**
 * One line, much as a console shows it. Never throws.
 * @param {any} value
 * @returns {string}
 */
export function previewOf(value, depth = 0) {
  if (typeof value === "string") return depth ? quoteJson(value) : value;
  if (typeof value === "bigint") return `${value}n`;
  if (Object(value) !== value) return Object.is(value, -0) ? "-0" : String(value);
  try {
    return previewOfObject(value, depth);
  } catch {
    return `<${labelOf(value)}>`;
  }
}

/**
 * @param {any} value
 * @param {number} depth
 */
function previewOfObject(value, depth) {
  const name = classOf(value);
  if (typeof value === "function" || value.window === value || isDomNode(value)) return `<${labelOf(value)}>`;
  if (isErrorObject(value)) return `${value.name}: ${value.message}`;
  if (name === "Date") return Number.isNaN(timeOf(value)) ? "Invalid Date" : value.toISOString();
  if (name === "RegExp" || name === "URL") return String(value);

  const label = labelOf(value);
  const prefix = label === "Object" || label === "Array" ? "" : `${label} `;
  // An iterator is left alone, because showing it would use it up.
  const isCollection = Symbol.iterator in value && !("next" in value);
  const [open, close] = isCollection && name !== "Map" ? "[]" : "{}";
  if (depth >= PREVIEW_DEPTH) return `${prefix}${open}…${close}`;

  const shown = [];
  for (const item of isCollection ? value : Object.keys(value)) {
    if (shown.length === Math.ceil(PREVIEW_ITEMS / 3 ** depth)) {
      shown.push("…");
      break;
    }
    if (name === "Map") shown.push(`${previewOf(item[0], depth + 1)} => ${previewOf(item[1], depth + 1)}`);
    else
      shown.push(isCollection ? previewOf(item, depth + 1) : `${item}: ${previewOf(value[item], depth + 1)}`);
  }
  return `${prefix}${open}${shown.join(", ")}${close}`;
}
