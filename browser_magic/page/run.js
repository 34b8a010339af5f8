// A run owns what its code starts (timers, requests, waits), so that stopping it really stops the work.
import { cancelTimer, NativePromise, startTimer } from "./builtins.js";
import { CONSOLE_LEVELS } from "./console.js";
import { encodeValue } from "./encode.js";
import { Refusal } from "./payload.js";
import { isErrorObject, previewOf } from "./preview.js";

/** @import {Runtime} from "./runtime.js" */

/** Thrown at whatever a stopped run was waiting for. */
export class Stopped extends DOMException {
  constructor() {
    super("The script was stopped.", "AbortError");
  }
}

/** What a stopped run gets for anything new, so that a loop that catches errors cannot go on. */
const forever = () => new NativePromise(() => {});

export class Run {
  stopped = false;
  /** @type {Set<(reason: Stopped) => void>} */
  waits = new Set();
  /** @type {Set<() => void>} */
  timers = new Set();
  /** @type {{controller: AbortController, signal: AbortSignal} | undefined} */
  #abort;
  /**
   * The last error that an `await` of this run's threw, and its line: a stack does not always say.
   * @type {{error: unknown, line: number} | undefined}
   */
  #thrown;

  /**
   * @param {Runtime} runtime
   * @param {number} id 0 for the run that lasts until detach
   * @param {string} url the `sourceURL` of its code
   */
  constructor(runtime, id, url = "") {
    this.runtime = runtime;
    this.id = id;
    this.url = url;
  }

  /**
   * The run that a call from this run's code belongs to. Kept functions outlive their cell.
   * @returns {Run}
   */
  get owner() {
    return this.runtime.runs.has(this.id) ? this : this.runtime.current;
  }

  /**
   * Aborts when the run is stopped, or at detach if it ended normally.
   * @returns {AbortSignal}
   */
  get signal() {
    if (!this.#abort) {
      const controller = new AbortController();
      if (this.stopped) controller.abort(new Stopped());
      const signal = this.id
        ? AbortSignal.any([controller.signal, this.runtime.lasting.signal])
        : controller.signal;
      this.#abort = { controller, signal };
    }
    return this.#abort.signal;
  }

  /** What the script sees as `magic.signal`. */
  get scriptSignal() {
    return this.signal;
  }

  /** The names that cells have kept. */
  get kept() {
    return this.runtime.kept;
  }

  /** Make everything that the run is waiting for throw. */
  interrupt() {
    if (!this.waits.size) return;
    const reason = new Stopped();
    for (const reject of this.waits) reject(reason);
    this.waits.clear();
  }

  stop() {
    this.stopped = true;
    for (const cancel of this.timers) cancel();
    this.#abort?.controller.abort(new Stopped());
    this.interrupt();
  }

  /** After a normal end, what is still going lasts until detach. */
  bequeath() {
    const { lasting } = this.runtime;
    for (const reject of this.waits) lasting.waits.add(reject);
    for (const cancel of this.timers) lasting.timers.add(cancel);
  }

  /**
   * `value`, for an `await` that ends when the run is stopped.
   * @param {unknown} value
   * @param {number} [line]
   */
  guard(value, line) {
    if (this.stopped) return forever();
    if (Object(value) !== value) return value;
    return new NativePromise(async (resolve, reject) => {
      this.waits.add(reject);
      try {
        resolve(await value);
      } catch (error) {
        if (line && (!this.#thrown || this.#thrown.error !== error)) this.#thrown = { error, line };
        reject(error);
      }
      this.waits.delete(reject);
      this.runtime.lasting.waits.delete(reject);
    });
  }

  /**
   * @param {number} ms
   * @returns {Promise<void>}
   */
  sleep(ms) {
    return /** @type {Promise<void>} */ (
      this.guard(new NativePromise((resolve) => this.timer(startTimer, cancelTimer, resolve, [ms])))
    );
  }

  /**
   * The page's `fetch`, aborted with the run.
   * @param {RequestInfo | URL} input
   * @param {RequestInit} [init]
   * @returns {Promise<Response>}
   */
  fetch(input, init, pageFetch = globalThis.fetch) {
    if (this.stopped) return forever();
    const own = init?.signal ?? (input instanceof Request ? input.signal : undefined);
    return pageFetch(input, { ...init, signal: own ? AbortSignal.any([own, this.signal]) : this.signal });
  }

  /**
   * Start a timer that stops with the run and reports its errors.
   * @param {(callback: any, ...rest: any[]) => number} start
   * @param {(id: number) => void} clear
   * @param {unknown} callback
   * @param {unknown[]} rest
   */
  timer(start, clear, callback, rest, repeats = false) {
    if (typeof callback !== "function") throw new TypeError("A timer needs a function to call.");
    if (this.stopped) return 0;
    const cancels = this.runtime.timersOf(clear);
    const cancel = () => {
      clear(id);
      cancels.delete(id);
      this.timers.delete(cancel);
      this.runtime.lasting.timers.delete(cancel);
    };
    const id = start(
      async (/** @type {unknown[]} */ ...values) => {
        if (!repeats) cancel();
        try {
          await callback(...values);
        } catch (error) {
          this.report(error);
        }
      },
      ...rest,
    );
    cancels.set(id, cancel);
    this.timers.add(cancel);
    return id;
  }

  /**
   * Queue a frame of this run's.
   * @param {string} kind
   * @param {number[]} numbers
   * @param {unknown} [value]
   */
  post(kind, numbers, value) {
    return this.runtime.outbox.add(kind, this.id, numbers, encodeValue(value));
  }

  /**
   * @param {string} level
   * @param {string} text
   */
  log(level, text) {
    const { outbox } = this.runtime;
    if (!this.id) return /** @type {any} */ (console)[level](text);
    if (outbox.waiting > LIMITS.MAX_WAITING_BYTES) throw this.runtime.overflow();
    this.post("console", [CONSOLE_LEVELS.indexOf(level)], text);
    outbox.pace();
  }

  /**
   * Show an error that does not end the run, such as one from a timer.
   * @param {unknown} error
   */
  report(error) {
    const { owner } = this;
    if (error instanceof Stopped) return;
    if (!owner.id) return console.error(error);
    owner.post("error", [], this.describe(error));
    this.runtime.outbox.pace();
  }

  /**
   * What Python makes an exception from.
   * @param {any} error
   */
  describe(error) {
    const line = this.#thrown && this.#thrown.error === error ? this.#thrown.line : null;
    try {
      if (error instanceof Refusal) return { refused: error.message, steps: error.steps.toReversed() };
      if (!isErrorObject(error)) return { name: "Uncaught", message: previewOf(error), stack: "", line };
      const { name, message, stack } = error;
      return { name: String(name), message: String(message), stack: String(stack ?? ""), line };
    } catch {
      return { name: "Uncaught", message: "a value that cannot be read", stack: "", line };
    }
  }
}
