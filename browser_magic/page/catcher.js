// The hidden page that hears a document's last words. See backends/cdp/catcher.py.
import { NativePromise } from "./builtins.js";

/**
 * What a document has said that Python had not acknowledged, of which `texts[0]` is number `first`.
 * @typedef {{key: string, first: number, texts: string[]}} LastWords
 */

/** In characters. Chrome never delivers a reply of more than 256 MB. */
const PORTION = 4 << 20;

/** @param {string} channelName */
export function openCatcher(channelName) {
  /** @type {Map<string, {heard: Promise<LastWords>, hear: (words: LastWords) => void}>} */
  const slots = new Map();

  /** @param {string} key */
  function slotOf(key) {
    /** @type {any} */
    const slot = slots.get(key) ?? {};
    slot.heard ??= new NativePromise((resolve) => (slot.hear = resolve));
    slots.set(key, slot);
    return slot;
  }

  const channel = new BroadcastChannel(channelName);
  channel.onmessage = ({ data }) => slotOf(data.key).hear(data);
  return {
    channel,
    /**
     * Some texts from number `position` on, and whether more follow. None if they do not reach back that far.
     * @param {string} key
     * @param {number} position
     */
    async take(key, position) {
      const { first, texts } = await slotOf(key).heard;
      const start = position < first ? texts.length : position - first;
      let end = start;
      for (let size = 0; size < PORTION && end < texts.length; ) size += texts[end++].length;
      if (end >= texts.length) slots.delete(key);
      return [texts.slice(start, end), end < texts.length];
    },
    /** @param {string} key */
    giveUp: (key) => slots.get(key)?.hear({ key, first: 0, texts: [] }),
  };
}
