// A run that stays: its `send`, its `messages`, its answers and its end.
import { cancelTimer, inNextTask, NativePromise, startTimer } from "./builtins.js";
import { decodeBatch } from "./decode.js";
import { encodeValue } from "./encode.js";
import { PACKET_SIZE } from "./outbox.js";
import { Refusal } from "./payload.js";
import { Run, Stopped } from "./run.js";

/** @import {Frame} from "./outbox.js" */
/** @import {Received} from "./payload.js" */
/** @import {Runtime} from "./runtime.js" */

/**
 * `answersBySend`: the first `send` after a message is taken answers it. `taken`: for a bridge that restarts,
 * how many messages the pages before this one took.
 * @typedef {{readsMessages: boolean, lingers: boolean, answersBySend: boolean, taken: number | null}} BridgeOptions
 */
/** @typedef {{first: number, asks: boolean, payload: Received, size: number, next?: Parcel}} Parcel */

/** The position of each is its number on the wire. */
const BRIDGE_ENDINGS = ["script ended", "script error", "stopped", "limit reached"];
const STOP_GRACE_MS = 2000;

export class Bridge extends Run {
  #options;
  #sent = 0;
  /** @type {Frame | undefined} */
  #batch;
  /** @type {Frame | undefined} */
  #takenFrame;
  /**
   * Input that has not been unpacked, as a linked list.
   * @type {{head?: Parcel, tail?: Parcel, size: number}}
   */
  #inbox = { size: 0 };
  /** @type {unknown[]} */
  #unpacked = [];
  #unpackedFirst = 0;
  #unpackedAsks = false;
  #taken;
  /** @type {((result: IteratorResult<unknown>) => void)[]} */
  #readers = [];
  /**
   * The number of the message last taken, while it awaits its answer.
   * @type {number | undefined}
   */
  #question;
  #repliesPending = 0;
  #inputEnded = false;
  #returned = false;
  #closed = false;
  #unloading = false;
  /** @type {string | undefined} */
  #ending;
  /** @type {number | undefined} */
  #graceTimer;
  #stopping = new AbortController();

  /**
   * @param {Runtime} runtime
   * @param {number} id
   * @param {string} url
   * @param {BridgeOptions} options
   */
  constructor(runtime, id, url, options) {
    super(runtime, id, url);
    this.#options = options;
    this.#taken = options.taken ?? 0;
  }

  /** @returns {Run} */
  get owner() {
    return this;
  }

  get scriptSignal() {
    return this.#stopping.signal;
  }

  /** What the script has that a cell does not. */
  get own() {
    const messages = { next: () => this.#next(), [Symbol.asyncIterator]: () => messages };
    return {
      names: {
        send: (/** @type {unknown} */ value) => this.#send(value, this.#options.answersBySend),
        messages,
      },
      magic: {
        reply: (/** @type {unknown} */ value) => void this.#reply(value),
        close: () => this.shutDown("script ended"),
      },
    };
  }

  /** @param {() => Promise<unknown>} script */
  async execute(script) {
    try {
      await script();
      if (this.#unloading) return;
      this.#returned = true;
      this.post("returned", []);
      this.runtime.outbox.hurry();
      this.#closeIfDone();
    } catch (error) {
      if (error instanceof Stopped) this.close(this.#ending ?? "stopped");
      else this.close(error instanceof Refusal ? "limit reached" : "script error", this.describe(error));
    }
  }

  /**
   * @param {number} first
   * @param {boolean} asks
   * @param {Received} payload
   */
  deliver(first, asks, payload) {
    const inbox = this.#inbox;
    if (inbox.size > LIMITS.MAX_WAITING_BYTES) {
      return this.close(
        "limit reached",
        this.describe(this.runtime.overflow("the script has not taken them")),
      );
    }
    const size = payload.buffers.reduce((sum, buffer) => sum + buffer.length, payload.text.length);
    const parcel = { first, asks, payload, size };
    if (inbox.head && inbox.tail) inbox.tail.next = parcel;
    else inbox.head = parcel;
    inbox.tail = parcel;
    inbox.size += size;
    this.wake();
  }

  /** No more input will come: `messages` ends once it has drained. */
  endInput() {
    this.#inputEnded = true;
    this.wake();
  }

  /** Give input to the readers that wait for it. */
  wake() {
    while (this.#readers.length) {
      const result = this.#take();
      if (!result) return;
      this.#readers.shift()?.(result);
    }
  }

  /**
   * Let input drain and `finally` run, for at most `graceMs`.
   * @param {string} reason
   */
  shutDown(reason, graceMs = STOP_GRACE_MS) {
    if (this.#ending) return;
    this.#ending = reason;
    this.#graceTimer = startTimer(() => this.abort(), graceMs);
    this.endInput();
    if (!this.#options.readsMessages) {
      this.#stopping.abort(new Stopped());
      // In a task of its own, so that a listener of the signal can end the script in its own way.
      inNextTask(() => this.interrupt());
    }
    if (this.#returned) inNextTask(() => this.#closeIfDone());
  }

  /** Stop now. A `finally` that this sets off may still send. */
  abort() {
    this.stop();
    inNextTask(() => this.close(this.#ending ?? "stopped"));
  }

  /** Stop, but leave it to the backend to tell Python the reason. A `finally` may still send. */
  unload() {
    this.#unloading = true;
    this.stop();
    this.#ending ??= "stopped";
    this.#inbox = { size: 0 };
    this.#unpacked = [];
    this.endInput();
  }

  /** End without a word. */
  discard() {
    this.#closed = true;
    this.unload();
    cancelTimer(this.#graceTimer);
    this.runtime.runs.delete(this.id);
  }

  stop() {
    this.#stopping.abort(new Stopped());
    super.stop();
  }

  /**
   * @param {string} reason
   * @param {object} [error]
   */
  close(reason, error) {
    if (this.#closed || (this.#unloading && reason !== "limit reached")) return;
    this.discard();
    this.post("closed", [BRIDGE_ENDINGS.indexOf(reason), this.#sent], error);
    this.runtime.outbox.hurry();
  }

  /** @type {Run["post"]} */
  post(kind, numbers, value) {
    this.#batch = undefined;
    return super.post(kind, numbers, value);
  }

  /** @type {Run["log"]} */
  log(level, text) {
    if (this.#closed) this.runtime.lasting.log(level, text);
    else super.log(level, text);
  }

  #closeIfDone() {
    const staysLive = this.#options.lingers && !this.#ending;
    if (this.#returned && !staysLive && !this.#repliesPending) this.close(this.#ending ?? "script ended");
  }

  /**
   * @param {unknown} value
   * @param {boolean} mayAnswer
   */
  #send(value, mayAnswer) {
    if (this.#closed) return;
    const { outbox } = this.runtime;
    const payload = this.#encodeOrClose(value);
    if (this.#closed) return; // A getter of the value closed it.
    let batch = this.#batch;
    if (!batch || batch.sent || batch.size + payload.size > PACKET_SIZE || payload.buffers.length) {
      batch = outbox.add("messages", this.id, [this.#sent, 1], payload);
      this.#batch = payload.buffers.length ? undefined : batch;
    } else {
      batch.numbers[1]++;
      outbox.extend(batch, payload);
    }
    this.#sent++;
    if (mayAnswer && this.#question !== undefined) {
      this.post("answered", [this.#question]);
      this.#question = undefined;
      outbox.hurry();
    } else {
      outbox.pace();
    }
  }

  /**
   * A message that is refused closes the bridge even if the script catches the error: else it would be a gap.
   * @param {unknown} value
   */
  #encodeOrClose(value) {
    try {
      if (this.runtime.outbox.waiting > LIMITS.MAX_WAITING_BYTES) throw this.runtime.overflow();
      return encodeValue(value);
    } catch (error) {
      if (error instanceof Refusal) this.close("limit reached", this.describe(error));
      throw error;
    }
  }

  /** @param {any} answer */
  async #reply(answer) {
    const question = this.#question;
    this.#question = undefined;
    this.#repliesPending++;
    try {
      const value = typeof answer?.then === "function" ? await answer : answer;
      if (question === undefined) this.#send(value, false);
      else this.post("reply", [question], value);
    } catch (error) {
      if (question === undefined || error instanceof Stopped) this.report(error);
      else this.post("rejected", [question], this.describe(error));
    }
    this.#repliesPending--;
    if (question !== undefined) this.runtime.outbox.hurry();
    this.#closeIfDone();
  }

  /** @returns {Promise<IteratorResult<unknown>>} */
  async #next() {
    if (this.#question !== undefined) {
      this.post("unanswered", [this.#question]);
      this.#question = undefined;
      this.runtime.outbox.hurry();
    }
    const result = !this.#readers.length && this.#take();
    if (result) return result;
    this.runtime.outbox.rest();
    return await new NativePromise((read) => this.#readers.push(read));
  }

  /** @returns {IteratorResult<unknown> | undefined} */
  #take() {
    const restarts = this.#options.taken !== null;
    // What is taken while the page unloads may never be reported, and the next page would get it again.
    if (restarts && this.runtime.outbox.leaving && !this.#ending) return undefined;
    while (this.#taken - this.#unpackedFirst >= this.#unpacked.length) {
      if (!this.#unpack()) return this.#inputEnded ? this.#end() : undefined;
    }
    const number = this.#taken++;
    if (this.#unpackedAsks) this.#question = number;
    if (restarts) this.#reportTaken();
    return { value: this.#unpacked[number - this.#unpackedFirst], done: false };
  }

  #unpack() {
    const parcel = this.#inbox.head;
    this.#unpacked = [];
    if (!parcel) return false;
    this.#inbox.head = parcel.next;
    if (!parcel.next) this.#inbox.tail = undefined;
    this.#inbox.size -= parcel.size;
    if (parcel.first > this.#taken)
      throw new Refusal(`${parcel.first - this.#taken} messages from Python were lost.`);
    this.#unpacked = decodeBatch(parcel.payload, this.runtime.callables.make);
    this.#unpackedFirst = parcel.first;
    this.#unpackedAsks = parcel.asks;
    return true;
  }

  /** @returns {IteratorResult<unknown>} */
  #end() {
    if (this.#ending) this.#stopping.abort(new Stopped());
    return { value: undefined, done: true };
  }

  #reportTaken() {
    if (this.#takenFrame && !this.#takenFrame.sent) this.#takenFrame.numbers[0] = this.#taken;
    else this.#takenFrame = this.post("taken", [this.#taken]);
    this.runtime.outbox.pace();
  }
}
