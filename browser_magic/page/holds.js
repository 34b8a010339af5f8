// Changes to the page that last for one screenshot or one download, and at most until detach.
import { elementError, requireElement, shadowRootsUnder } from "./selectors.js";

/** @import {Run} from "./run.js" */

/** @type {Map<string, {undo: (() => void)[], blobs: Map<string, Blob>}>} */
const holds = new Map();

/**
 * @param {Run} run
 * @param {string} key
 */
function newHold(run, key) {
  const hold = { undo: /** @type {(() => void)[]} */ ([]), blobs: new Map() };
  holds.set(key, hold);
  run.signal.addEventListener("abort", () => letGo(key));
  return hold;
}

/** @param {string} key */
export function letGo(key) {
  for (const undo of holds.get(key)?.undo ?? []) undo();
  holds.delete(key);
}

/**
 * @param {Document | ShadowRoot} root
 * @returns {Animation[]}
 */
function animationsUnder(root) {
  return [...root.getAnimations(), ...[...shadowRootsUnder(root)].flatMap(animationsUnder)];
}

/**
 * Hold animations still and bring the element into view. Gives its box on the page, or null with no selector.
 * @param {Run} run
 * @param {string} key
 * @param {string | null} selector
 * @param {boolean} freeze
 */
export function posePage(run, key, selector, freeze) {
  const element = selector === null ? null : requireElement(selector);
  const { undo } = newHold(run, key);
  for (const animation of freeze ? animationsUnder(document) : []) {
    const { playbackRate, currentTime, playState, timeline } = animation;
    if (playState !== "running" || !(timeline instanceof DocumentTimeline)) continue;
    // Not `pause`, after which the page's own `animation-play-state` would be ignored for good.
    animation.playbackRate = 0;
    if (animation.effect?.getComputedTiming().endTime === Infinity) animation.currentTime = 0;
    undo.push(
      () => animation.playState === "idle" || Object.assign(animation, { playbackRate, currentTime }),
    );
  }
  if (!element) return null;
  for (
    let node = /** @type {any} */ (element);
    node;
    node = node.assignedSlot ?? node.parentNode ?? node.host
  ) {
    const [scroller, left, top] = [node, node.scrollLeft, node.scrollTop];
    undo.push(() => scroller.scrollTo?.({ left, top, behavior: "instant" }));
  }
  element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  const { x, y, width, height } = element.getBoundingClientRect();
  if (!width || !height)
    throw elementError(`\`${selector}\` has no size, so there is nothing to see. Is it hidden?`);
  const fits = x >= 0 && y >= 0 && x + width <= innerWidth && y + height <= innerHeight;
  return { x: x + scrollX, y: y + scrollY, width, height, fits };
}

/**
 * Keep the Blobs that get a URL, here and in the frames within reach: a page may revoke the URL at once.
 * @param {Run} run
 * @param {string} key
 */
export function keepBlobs(run, key) {
  const { undo, blobs } = newHold(run, key);
  const windows = /** @type {any[]} */ ([window]);
  for (const each of windows) {
    windows.push(...Array.from({ length: each.length }, (_, at) => each[at]).filter(Boolean));
    try {
      const { URL: owner } = each;
      const usual = owner.createObjectURL;
      const keeping = (/** @type {Blob} */ blob) => {
        const url = usual.call(owner, blob);
        if (holds.has(key)) blobs.set(url, blob);
        return url;
      };
      owner.createObjectURL = keeping;
      undo.push(() => {
        if (owner.createObjectURL === keeping) owner.createObjectURL = usual;
        blobs.clear();
      });
    } catch {
      // Another origin's frame.
    }
  }
}

/**
 * @param {string} key
 * @param {string} url
 */
export async function keptBlob(key, url) {
  const blob = holds.get(key)?.blobs.get(url);
  return blob ? { type: blob.type, body: await blob.arrayBuffer() } : null;
}
