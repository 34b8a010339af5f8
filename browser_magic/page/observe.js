// Waiting for the page to change.

import { cancelTimer, NativePromise, pageClock } from "./builtins.js";
import { findElement, noMatchError, requireElement } from "./selectors.js";

/** @import {Run} from "./run.js" */

const WAIT_MS = 30_000;
const QUIET_MS = 1000;
// A field's value, a page variable and a new shadow root all change without a mutation record.
const POLL_MS = 50;

/**
 * Call `check` whenever the page may have changed, until the run stops or the result is called.
 * @param {Run} run
 * @param {() => void} check
 * @param {Element | null} [element] one whose shadow root is to be observed too
 */
function onPageChange(run, check, element) {
  run.signal.throwIfAborted();
  const observer = new MutationObserver(check);
  for (const root of [document, element?.getRootNode(), element?.shadowRoot]) {
    if (root)
      observer.observe(root, { subtree: true, childList: true, characterData: true, attributes: true });
  }
  const timer = setInterval(check, POLL_MS);
  const stop = () => {
    observer.disconnect();
    cancelTimer(timer);
    run.signal.removeEventListener("abort", stop);
  };
  run.signal.addEventListener("abort", stop);
  return stop;
}

/**
 * The first truthy result of `probe`, which is tried whenever the page may have changed.
 * @template T
 * @param {Run} run
 * @param {() => T} probe
 */
async function firstTruthy(run, probe) {
  let wake = () => {};
  const rouse = () => wake();
  const stop = onPageChange(run, rouse);
  run.signal.addEventListener("abort", rouse);
  try {
    for (;;) {
      const value = await probe();
      run.signal.throwIfAborted();
      if (value) return value;
      await new NativePromise((resolve) => {
        wake = () => resolve(undefined);
      });
      run.signal.throwIfAborted();
    }
  } finally {
    stop();
    run.signal.removeEventListener("abort", rouse);
  }
}

/**
 * The text that a person sees in `element`.
 * @param {Element | null} element
 * @returns {string | null}
 */
function visibleText(element) {
  if (!element) return null;
  if (element.matches("input, textarea, select")) return /** @type {HTMLInputElement} */ (element).value;
  // biome-ignore lint/performance/useDomNodeTextContent: hidden text and scripts are not what a person sees
  const own = (element instanceof HTMLElement ? element.innerText : element.textContent)?.trim();
  const shadowed = own ? [] : [...(element.shadowRoot?.children ?? [])];
  return own || shadowed.flatMap((child) => (child.checkVisibility() ? visibleText(child) : [])).join("\n");
}

/** @param {string} problem */
function waitError(problem) {
  return Object.assign(new Error(`${problem} {timeout: ms} waits longer.`), { name: "TimeoutError" });
}

/**
 * @param {Run} run
 * @param {string | (() => unknown)} target
 * @param {{timeout?: number}} [options]
 */
export function waitForTarget(run, target, { timeout = WAIT_MS } = {}) {
  const end = pageClock() + timeout;
  return firstTruthy(run, async () => {
    const value = typeof target === "function" ? await target() : findElement(target);
    if (value || pageClock() < end) return value;
    if (typeof target === "function") throw waitError(`The condition was still false after ${timeout} ms.`);
    throw waitError(noMatchError(target, ` after ${timeout} ms`).message);
  });
}

/**
 * With no `timeout`, only the wait for the first change is bounded: a long answer may take its time.
 * @param {Run} run
 * @param {string | Element} selector
 * @param {{quiet?: number, until?: string | RegExp | ((text: string) => unknown), timeout?: number}} [options]
 */
export async function settledText(run, selector, { quiet = QUIET_MS, until, timeout } = {}) {
  const start = pageClock();
  let text = visibleText(findElement(selector));
  let changedAt = Infinity;
  /** @param {string} latest */
  const done = (latest) => {
    if (typeof until === "string") return findElement(until);
    return typeof until === "function" ? until(latest) : !until || latest.search(until) >= 0;
  };
  await firstTruthy(run, async () => {
    const [latest, now] = [visibleText(findElement(selector)), pageClock()];
    // An element that has just appeared, still empty, is a placeholder for the text to come.
    if (latest !== text && (latest || text)) changedAt = now;
    text = latest;
    if (text !== null && now - changedAt >= quiet && (await done(text))) return true;
    const limit = timeout ?? (changedAt === Infinity || text === null ? WAIT_MS : Infinity);
    if (now - start < limit) return false;
    if (text === null) throw waitError(noMatchError(selector, ` after ${limit} ms`).message);
    if (changedAt < Infinity) throw waitError(`\`${selector}\` had not settled after ${limit} ms.`);
    throw waitError(
      `\`${selector}\` did not change in ${limit} ms. Call magic.settled before the action that changes it, and await it after.`,
    );
  });
  return text;
}

/**
 * Follows the selector, not the element, since frameworks replace elements. Returns a function that stops it.
 * @param {Run} run
 * @param {string | Element} selector
 * @param {(text: string) => unknown} callback
 */
export function watchText(run, selector, callback) {
  if (typeof callback !== "function")
    throw new TypeError("magic.watch needs a function to call with the text.");
  const element = requireElement(selector);
  let text = visibleText(element);
  const check = async () => {
    const latest = visibleText(findElement(selector));
    if (latest === null || latest === text) return;
    text = latest;
    await callback(latest);
  };
  return onPageChange(run, () => check().catch((error) => run.report(error)), element);
}
