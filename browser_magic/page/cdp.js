// The page's half of the CDP backend. See backends/cdp/link.py.
import { joinParts, sizeOfPart } from "./payload.js";
import { Stopped } from "./run.js";
import { createRuntime } from "./runtime.js";
import { whyTooOld } from "./too-old.js";
import { Voice } from "./voice.js";

/** @import {Part} from "./payload.js" */

/** A longer packet is quicker as a Blob, which Python reads through the browser process. */
const INLINE_BYTES = 150_000;
const RESCUE_PIECE = 1 << 20;
const RESCUE_BYTES = 128 << 20;

/** @param {Uint8Array} bytes */
function bytesToBase64(bytes) {
  if ("toBase64" in Uint8Array.prototype) return /** @type {any} */ (bytes).toBase64();
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/**
 * @param {string} base64
 * @param {Uint8Array} target
 * @returns {number} the bytes written
 */
function writeBase64(base64, target) {
  if ("setFromBase64" in Uint8Array.prototype)
    return /** @type {any} */ (target).setFromBase64(base64).written;
  const binary = atob(base64);
  for (let index = 0; index < binary.length; index++) target[index] = binary.charCodeAt(index);
  return binary.length;
}

/**
 * Whether Python's session is still attached: it has a script that marks each new frame called `name`.
 * @param {string} name
 */
function sessionIsAlive(name) {
  // By its namespace, since the document may be XML or SVG.
  const frame = /** @type {HTMLIFrameElement} */ (
    document.createElementNS("http://www.w3.org/1999/xhtml", "iframe")
  );
  frame.name = name;
  frame.hidden = true;
  try {
    document.documentElement.append(frame);
    return /** @type {any} */ (frame.contentWindow).alive === true;
  } catch {
    return false; // A sandboxed page cannot look, so there the silence has to be enough.
  } finally {
    frame.remove();
  }
}

/**
 * @param {string} bindingName
 * @param {string} probeName
 */
export function attachOverCdp(bindingName, probeName) {
  /** @type {(text: string) => void} */
  const binding = /** @type {any} */ (globalThis)[bindingName];
  delete (/** @type {any} */ (globalThis)[bindingName]);
  if (whyTooOld()) throw new Error(whyTooOld());

  /** @type {Map<number, {blob: Blob, parts: Part[]}>} */
  const offered = new Map();
  let offers = 0;
  let upload = new Uint8Array();
  let uploaded = 0;

  const voice = new Voice(binding, bindingName);

  const runtime = createRuntime({
    emit(packet, run, mayWait) {
      if (typeof packet === "string") return voice.say(`t${packet}`, mayWait);
      const size = packet.reduce((sum, part) => sum + sizeOfPart(part), 0);
      const bytes = size <= INLINE_BYTES && joinParts(packet, size);
      if (bytes) return voice.say(`b${bytesToBase64(bytes)}`);
      offered.set(++offers, { blob: new Blob(packet), parts: packet });
      voice.say(`o${offers} ${run} ${size}`);
    },
    hurry() {
      for (const [offer, { blob, parts }] of offered) {
        const bytes =
          blob.size <= RESCUE_BYTES && parts.length ? joinParts(parts.splice(0), blob.size) : undefined;
        for (let offset = 0; bytes && offset < bytes.length; offset += RESCUE_PIECE) {
          voice.say(`r${offer} ${bytesToBase64(bytes.subarray(offset, offset + RESCUE_PIECE))}`);
        }
      }
    },
    warn: () => voice.warn(),
    depart: () => voice.depart(),
    alive: () => sessionIsAlive(probeName),
    release: () => offered.clear(),
  });

  return {
    ...runtime,
    /** @type {(...given: Parameters<typeof runtime.receive>) => object} */
    deliver(packet, factory) {
      const reply = voice.beginCall();
      runtime.receive(packet, factory);
      return reply;
    },
    /**
     * An uncaught error of which Chrome tells only the console's text and the stack.
     * @param {string} text
     * @param {string} stack
     */
    uncaught(text, stack) {
      const [, name = "Uncaught", message] =
        /^(?:Uncaught (?:\(in promise\) )?)?(?:(\w+): )?(.*)/s.exec(text) ?? [];
      if (message === new Stopped().message) return;
      runtime.uncaught(Object.assign(new Error(message), { name, stack: text + stack }));
    },
    /**
     * One piece of a binary packet of `size` bytes.
     * @param {number} size
     * @param {number} offset
     * @param {string} base64
     */
    receivePiece(size, offset, base64) {
      if (!offset) [upload, uploaded] = [new Uint8Array(size), 0];
      if (offset !== uploaded || size !== upload.length) throw new Error("A piece came out of turn.");
      uploaded += writeBase64(base64, upload.subarray(offset));
      if (uploaded < size) return;
      const packet = upload;
      upload = new Uint8Array();
      runtime.receive(packet);
    },
    blankPage: () => voice.blankPage(),
    repeatOn: (/** @type {string | null} */ name) => voice.repeatOn(name),
    heard: (/** @type {number} */ count) => voice.heard(count),
    dropUpload() {
      upload = new Uint8Array();
    },
    /** @param {number} offer */
    blobOf: (offer) => offered.get(offer)?.blob,
    /** @param {number} offer */
    withdraw: (offer) => void offered.delete(offer),
  };
}
