// Clicking and typing, with the events that a person's action fires.

import { elementError, requireElement } from "./selectors.js";

const BUBBLING = { bubbles: true, cancelable: true, composed: true };
const NOT_TYPED_INTO = ["button", "checkbox", "file", "hidden", "image", "radio", "reset", "submit"];

/** @param {string | Element} selector */
function enabledElement(selector) {
  const element = requireElement(selector);
  if (element.matches(":disabled")) {
    throw elementError(`\`${selector}\` is disabled. Wait for it with magic.waitFor and \`:enabled\`.`);
  }
  return /** @type {HTMLElement} */ (element);
}

/** @param {string | Element} selector */
export function clickElement(selector) {
  const element = enabledElement(selector);
  element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  const box = element.getBoundingClientRect();
  const at = { ...BUBBLING, view: window, clientX: box.x + box.width / 2, clientY: box.y + box.height / 2 };
  const pointer = { ...at, pointerId: 1, pointerType: "mouse", isPrimary: true };
  /** @type {(phase: string, extra?: MouseEventInit) => boolean} */
  const fire = (phase, extra) => {
    element.dispatchEvent(new PointerEvent(`pointer${phase}`, { ...pointer, ...extra }));
    return element.dispatchEvent(new MouseEvent(`mouse${phase}`, { ...at, ...extra }));
  };
  fire("over");
  fire("enter", { bubbles: false });
  fire("move");
  if (fire("down", { buttons: 1, detail: 1 })) element.focus({ preventScroll: true });
  fire("up", { detail: 1 });
  element.dispatchEvent(new PointerEvent("click", { ...pointer, detail: 1 }));
}

/**
 * Replace the content of a field or an editable element, or choose an option of a `<select>`.
 * @param {string | Element} selector
 * @param {unknown} value
 */
export function fillElement(selector, value) {
  if (value === undefined || value === null)
    throw new TypeError("magic.fill needs the text; '' empties a field.");
  const element = enabledElement(selector);
  const text = String(value);
  const name = `\`${selector}\``;
  if (element instanceof HTMLSelectElement) return chooseOption(element, text, name);
  const isField = element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
  if (isField ? element.readOnly || NOT_TYPED_INTO.includes(element.type) : !element.isContentEditable) {
    throw elementError(`${name} does not take text. Use magic.click for a button or a checkbox.`);
  }
  const key = { ...BUBBLING, key: /[^\r\n\t]$/u.exec(text)?.[0] ?? "Unidentified" };
  const typed = { ...BUBBLING, inputType: text ? "insertText" : "deleteContentBackward", data: text || null };
  element.focus();
  if (isField) element.select();
  else getSelection()?.selectAllChildren(element);
  element.dispatchEvent(new KeyboardEvent("keydown", key));
  // Rich editors cancel `beforeinput` and make the change themselves.
  if (element.dispatchEvent(new InputEvent("beforeinput", typed))) {
    if (isField) typeIntoField(element, text, typed, name);
    else if (!document.execCommand(text ? "insertText" : "delete", false, text)) {
      element.textContent = text;
      element.dispatchEvent(new InputEvent("input", typed));
    }
  }
  element.dispatchEvent(new KeyboardEvent("keyup", key));
}

/**
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 * @param {string} text
 * @param {InputEventInit} typed
 * @param {string} name
 */
function typeIntoField(field, text, typed, name) {
  // React shadows `value` on the element, and ignores an `input` event for a value that it saw being set.
  const native = field instanceof HTMLInputElement ? HTMLInputElement : HTMLTextAreaElement;
  const before = field.value;
  Reflect.set(native.prototype, "value", text, field);
  if (text && !field.value) {
    Reflect.set(native.prototype, "value", before, field);
    throw elementError(
      `${name} is a ${field.type} field and refuses that text. Dates are written 2024-12-31.`,
    );
  }
  field.dispatchEvent(new InputEvent("input", typed));
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

/**
 * @param {HTMLSelectElement} select
 * @param {string} text
 * @param {string} name
 */
function chooseOption(select, text, name) {
  const options = [...select.options].filter((option) => !option.matches(":disabled"));
  const chosen =
    options.find((option) => option.value === text) ?? options.find((option) => option.label === text);
  if (!chosen) {
    const labels = options.slice(0, 20).map((option) => option.label);
    throw elementError(`${name} has no option \`${text}\`. Its options are: ${labels.join(", ")}.`);
  }
  select.focus();
  select.selectedIndex = chosen.index;
  select.dispatchEvent(new Event("input", BUBBLING));
  select.dispatchEvent(new Event("change", { bubbles: true }));
}
