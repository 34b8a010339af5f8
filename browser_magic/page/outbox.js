// Frames on their way to Python: in order, batched, and paced.
import { afterMicrotask, pageClock, startTimer } from "./builtins.js";
import { packParts, toUtf8 } from "./payload.js";

/** @import {Part, Payload} from "./payload.js" */
/** @import {Carrier} from "./runtime.js" */

/**
 * `numbers` and `texts` may be added to until the frame is `sent`. A batch's texts form one array.
 * @typedef {{kind: string, run: number, numbers: number[], texts: string[], buffers: Part[], size: number,
 *   sent: boolean}} Frame
 */

export const PACKET_SIZE = 1 << 16;
const LARGE_FRAME = 200_000;
/** Chrome silently drops events once 256 MB are unread, and escaping can make text six times longer. */
const UNACKNOWLEDGED_LIMIT = 32 << 20;
const MARK_EVERY = 1 << 20;
/** A few packets go at once, which keeps an echo quick. A steady stream gets one every few milliseconds. */
const BURST_CREDITS = 4;
const PACE_MS = 4;
const QUIET_MS = 50;

export class Outbox {
  /** @type {Frame[]} */
  #frames = [];
  #queued = 0;
  #emitted = 0;
  #marked = 0;
  #acknowledged = 0;
  #credits = BURST_CREDITS;
  #flushedAt = 0;
  #microtaskSet = false;
  #timerSet = false;
  #urgent = false;
  #isResting = false;
  #carrier;
  /** While the page is unloading, nothing is held back. */
  leaving = false;

  /** @param {Carrier} carrier */
  constructor(carrier) {
    this.#carrier = carrier;
  }

  /** The bytes that Python has not yet taken in. */
  get waiting() {
    return this.#queued + this.#emitted - this.#acknowledged;
  }

  /**
   * Queue a frame. Follow with `pace`, `hurry` or `flush`.
   * @param {string} kind
   * @param {number} run
   * @param {number[]} numbers
   * @param {Payload} [payload]
   */
  add(kind, run, numbers, payload) {
    /** @type {Frame} */
    const frame = { kind, run, numbers, texts: [], buffers: payload?.buffers ?? [], size: 0, sent: false };
    this.#frames.push(frame);
    if (payload) this.extend(frame, payload);
    return frame;
  }

  /**
   * @param {Frame} frame
   * @param {Payload} payload
   */
  extend(frame, { text, size }) {
    this.#isResting = false;
    // Each counts for a little more than its text, as it costs memory however short it is.
    frame.texts.push(text);
    frame.size += size + 8;
    this.#queued += size + 8;
  }

  /** Send soon. Code that never yields still gets its first frame out, and then some twenty packets a second. */
  pace() {
    if (this.leaving || this.#queued > PACKET_SIZE || pageClock() - this.#flushedAt > QUIET_MS) this.flush();
    else this.#schedule();
  }

  /** Send at the end of this task: someone is waiting. */
  hurry() {
    this.#urgent = true;
    this.#schedule();
  }

  /** The code that queued the last frame has ended or waits for Python, so it cannot hold up this task. */
  rest() {
    this.#isResting = true;
  }

  /** Python has spoken, and may be waiting for the answer. */
  refresh() {
    this.#credits = BURST_CREDITS;
    this.#microtaskSet = false; // Terminating a script discards microtasks, ours included.
    if (this.#frames.length) this.#schedule();
  }

  /** @param {number} bytes */
  acknowledge(bytes) {
    this.#acknowledged = bytes;
  }

  flush() {
    if (!this.#frames.length || this.#isBlocked()) return;
    const frames = this.#frames;
    this.#frames = [];
    this.#urgent = false;
    this.#flushedAt = pageClock();
    let end = 0;
    while (end < frames.length && !this.#isBlocked()) {
      const start = end;
      let size = frames[end++].size;
      while (size < PACKET_SIZE && end < frames.length && frames[end].size < LARGE_FRAME)
        size += frames[end++].size;
      this.#emit(frames.slice(start, end), size);
    }
    if (end < frames.length) this.#frames = frames.slice(end);
  }

  /** The last packet. It tells Python that it has had everything, but for the frames of the runs that it names. */
  sayFarewell() {
    const cutOff = new Set(this.#frames.splice(0).map((frame) => frame.run));
    this.#carrier.emit(`["farewell",0,0,[${[...cutOff].join()}]]\t`, 0);
  }

  #isBlocked() {
    if (this.leaving && this.#carrier.lossless) return false;
    return this.#emitted - this.#acknowledged > UNACKNOWLEDGED_LIMIT * (this.leaving ? 4 : 1);
  }

  #schedule() {
    if (this.#microtaskSet) return;
    this.#microtaskSet = true;
    afterMicrotask(() => {
      this.#microtaskSet = false;
      if (!this.#frames.length) return;
      const credits = Math.min(BURST_CREDITS, this.#credits + (pageClock() - this.#flushedAt) / PACE_MS);
      if (this.#urgent || credits >= 1) {
        this.#credits = Math.max(0, credits - 1);
        this.flush();
      } else if (!this.#timerSet) {
        this.#timerSet = true;
        startTimer(() => {
          this.#timerSet = false;
          this.flush();
        }, PACE_MS);
      }
    });
  }

  /**
   * @param {Frame[]} frames
   * @param {number} size
   */
  #emit(frames, size) {
    /** @type {Part[]} */
    let buffers = [];
    const lines = frames.map((frame) => {
      frame.sent = true;
      if (frame.buffers.length) buffers = buffers.concat(frame.buffers);
      const body = frame.kind === "messages" ? `[${frame.texts.join()}]` : (frame.texts[0] ?? "");
      return `["${frame.kind}",${frame.run},${frame.buffers.length},[${frame.numbers.join()}]]\t${body}`;
    });
    const text = lines.join("\n");
    const isText = !buffers.length && size < LARGE_FRAME;
    this.#queued -= size;
    this.#emitted += size;
    // A packet is one run's to abandon only if it holds nothing else.
    const run = frames[1] ? 0 : frames[0].run;
    this.#carrier.emit(isText ? text : packParts([toUtf8(text), ...buffers]), run, this.#isResting);
    if (this.#emitted - this.#marked >= MARK_EVERY) {
      this.#marked = this.#emitted;
      this.#carrier.emit(`["mark",0,0,[${this.#emitted}]]\t`, 0);
    }
  }
}
