// Messages as frames on a link's socket, both ways. backends/dialin/frames.py has the format.
import { parseJson, quoteJson } from "./builtins.js";
import { joinParts, sizeOfPart, toUtf8 } from "./payload.js";

/** @import {Part} from "./payload.js" */

const LINK_PIECE_BYTES = 1 << 19;
const LINK_SMALL_BYTES = 1 << 16;
/** How far large packets may run ahead of Python. What a socket has taken cannot be withdrawn. */
const LINK_WINDOW_BYTES = 16 << 20;

/** The kind of a large message that Python gave up part of the way. */
export const WITHDRAWN = "";
export const linkDecoder = new TextDecoder("utf-8", { ignoreBOM: true });

/**
 * Written by hand, because the page may have patched `JSON` or given arrays a `toJSON`.
 * @param {Record<string, string | number | boolean | string[] | null>} record
 */
export function toJsonRecord(record) {
  /** @type {(value: string | number | boolean | string[] | null) => string} */
  const write = (value) =>
    Array.isArray(value)
      ? `[${value.map(write)}]`
      : typeof value === "string"
        ? quoteJson(value)
        : String(value);
  return `{${Object.entries(record).map(([key, value]) => `"${key}":${write(value)}`)}}`;
}

/** Writes in order. Only a large packet's pieces are ever held back, and what comes after them. */
export class FrameWriter {
  /**
   * A piece of a large packet has its `run`.
   * @type {{data: string | Part, run?: number}[]}
   */
  #waiting = [];
  #credit = LINK_WINDOW_BYTES;
  #socket;

  /** @param {WebSocket} socket */
  constructor(socket) {
    this.#socket = socket;
  }

  /** @param {string | Part} data */
  frame(data) {
    if (this.#waiting.length) this.#waiting.push({ data });
    else this.#socket.send(data);
  }

  /**
   * @param {string | Part[]} packet
   * @param {number} run
   */
  packet(packet, run) {
    const isText = typeof packet === "string";
    if (isText && packet.length < LINK_PIECE_BYTES) return this.frame(`T${packet}`);
    const parts = isText ? [toUtf8(packet)] : packet;
    const size = parts.reduce((sum, part) => sum + sizeOfPart(part), 0);
    const whole = size < LINK_SMALL_BYTES && joinParts([toUtf8("B"), ...parts], size + 1);
    if (whole) return this.frame(whole);
    this.frame(`L${toJsonRecord({ kind: isText ? "T" : "B", size })}`);
    for (const part of parts) {
      for (let start = 0; start < sizeOfPart(part); start += LINK_PIECE_BYTES) {
        const end = start + LINK_PIECE_BYTES;
        this.#waiting.push({
          data: "size" in part ? part.slice(start, end) : part.subarray(start, end),
          run,
        });
      }
    }
    this.allow(0);
  }

  /** @param {number} bytes how much more of large packets may go */
  allow(bytes) {
    this.#credit += bytes;
    let sent = 0;
    for (const { data, run } of this.#waiting) {
      if (run !== undefined) {
        if (this.#credit <= 0) break;
        this.#credit -= sizeOfPart(/** @type {Part} */ (data));
      }
      this.#socket.send(data);
      sent++;
    }
    this.#waiting.splice(0, sent);
  }

  /**
   * Put an oversized piece in the place of what is left of each large packet of `run`.
   * @param {number} run
   */
  withdraw(run) {
    this.#waiting = this.#waiting.flatMap((frame, index, all) => {
      if (frame.run !== run) return frame;
      return all[index - 1]?.run === run ? [] : { data: new Uint8Array(LINK_PIECE_BYTES + 1) };
    });
    this.allow(0);
  }
}

/**
 * A socket's listener that puts large messages together again.
 * @param {(kind: string, body: Uint8Array<ArrayBuffer>) => void} take
 * @returns {(event: MessageEvent<ArrayBuffer>) => void}
 */
export function gatherMessages(take) {
  /** @type {{kind: string, body: Uint8Array<ArrayBuffer>, filled: number} | undefined} */
  let large;
  return ({ data }) => {
    const frame = new Uint8Array(data);
    if (large) {
      const { kind, body } = large;
      body.set(frame, large.filled);
      large.filled += frame.length;
      const isWhole = large.filled === body.length;
      if (!isWhole && frame.length === LINK_PIECE_BYTES) return;
      large = undefined;
      return take(isWhole ? kind : WITHDRAWN, body);
    }
    const kind = String.fromCharCode(frame[0]);
    // A copy, as typed arrays in the packet need it to start at an aligned offset.
    if (kind !== "L") return take(kind, kind === "B" ? frame.slice(1) : frame.subarray(1));
    const announced = parseJson(linkDecoder.decode(frame.subarray(1)));
    large = { kind: announced.kind, body: new Uint8Array(announced.size), filled: 0 };
  };
}
