// JSON text with binary buffers beside it, and its form as one run of bytes. See values/payload.py.

/** @typedef {Uint8Array<ArrayBuffer> | Blob} Part */
/** @typedef {{text: string, buffers: Part[], size: number}} Payload */
/** @typedef {{text: string, buffers: Uint8Array<ArrayBuffer>[]}} Received */

const utf8Encoder = new TextEncoder();
const utf8Decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** @param {string} text */
export const toUtf8 = (text) => /** @type {Uint8Array<ArrayBuffer>} */ (utf8Encoder.encode(text));

/** @param {Uint8Array} bytes */
export function fromUtf8(bytes) {
  const text = utf8Decoder.decode(bytes);
  // Past the longest possible string, the decoder gives "" and no error.
  if (bytes.length && !text) throw new Refusal("the text is longer than a JavaScript string can be.");
  return text;
}

/** @param {Part} part */
export const sizeOfPart = (part) => ("size" in part ? part.size : part.byteLength);

/** A value that cannot cross, or a limit that was reached. */
export class Refusal extends Error {
  name = "TransferError";
  /**
   * The way to the value, innermost first.
   * @type {(string | number)[]}
   */
  steps = [];
}

/**
 * @param {unknown} error
 * @param {string | number} step
 */
export function refusedAt(error, step) {
  if (error instanceof Refusal) error.steps.push(step);
  return error;
}

/** @param {number} bytes */
export const inMegabytes = (bytes) => `${bytes / 2 ** 20} MB`;

/**
 * The pieces whose concatenation holds `parts`.
 * @param {Part[]} parts
 * @returns {Part[]}
 */
export function packParts(parts) {
  const head = new Uint8Array(Uint32Array.from([parts.length, ...parts.map(sizeOfPart)]).buffer);
  return [head, ...parts].flatMap((part) => [part, new Uint8Array(-sizeOfPart(part) & 7)]);
}

/**
 * Undefined if one of them is a Blob, which cannot be read without waiting.
 * @param {Part[]} parts
 * @param {number} size
 */
export function joinParts(parts, size) {
  const bytes = new Uint8Array(size);
  let offset = 0;
  for (const part of parts) {
    if ("size" in part) return undefined;
    bytes.set(part, offset);
    offset += part.length;
  }
  return bytes;
}

/**
 * @param {Uint8Array<ArrayBuffer>} packed
 * @returns {Received}
 */
export function unpackParts(packed) {
  const bytes = packed.byteOffset % 8 ? packed.slice() : packed;
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  const count = view.getUint32(0, true);
  const parts = [];
  for (let index = 1, end = 4 * (count + 1); index <= count; index++) {
    const start = end + (-end & 7);
    end = start + view.getUint32(4 * index, true);
    parts.push(bytes.subarray(start, end));
  }
  return { text: fromUtf8(parts[0]), buffers: parts.slice(1) };
}

/**
 * By `struct` format.
 * @type {Record<string, any>}
 */
export const TYPED_ARRAYS = {
  b: Int8Array,
  B: Uint8Array,
  h: Int16Array,
  H: Uint16Array,
  i: Int32Array,
  I: Uint32Array,
  q: BigInt64Array,
  Q: BigUint64Array,
  f: Float32Array,
  d: Float64Array,
};

/**
 * The `struct` format of each, by its class's name.
 * @type {Record<string, string>}
 */
export const TYPED_FORMATS = { Uint8ClampedArray: "B", Float16Array: "e" };
for (const format of Object.keys(TYPED_ARRAYS)) TYPED_FORMATS[TYPED_ARRAYS[format].name] = format;
