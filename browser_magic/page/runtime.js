// One Python client's runtime in one document: it takes frames in, and starts and stops runs.
import { Bridge } from "./bridge.js";
import { cancelTimer, classOf, inNextTask, pageClock, parseJson, startTimer } from "./builtins.js";
import { Callables } from "./callables.js";
import { completerFor } from "./complete.js";
import { decodeValue } from "./decode.js";
import { followDeparture } from "./departure.js";
import { readHtmlTable } from "./html-table.js";
import { Outbox } from "./outbox.js";
import { inMegabytes, Refusal, unpackParts } from "./payload.js";
import { Run, Stopped } from "./run.js";
import { argumentsFor, safeScope } from "./scope.js";
import { tools } from "./tools.js";

/** @import {BridgeOptions} from "./bridge.js" */
/** @import {Part, Received} from "./payload.js" */
/** @import {Scope} from "./scope.js" */

/**
 * A backend's half in the page.
 * @typedef {object} Carrier
 * @property {(packet: string | Part[], run: number, mayWait?: boolean) => void} emit Send text, or the
 *   concatenation of parts. With `mayWait`, the end of this task is soon enough.
 * @property {() => boolean} alive Whether Python is still connected, asked when its heartbeats stop.
 * @property {() => void} [hurry] The page is unloading: send at once whatever waits to be collected.
 * @property {() => void} [warn] A navigation is beginning, and what waited has been emitted.
 * @property {() => void} [depart] The page has unloaded, and nothing more will be emitted.
 * @property {boolean} [lossless] It drops nothing, however much waits unread.
 * @property {() => void} [release] The runtime has ended.
 * @property {string[]} [expose] If given, every run is in safe mode and sees no more than these globals.
 */

/**
 * @typedef {object} Options
 * @property {string} url
 * @property {string[]} parameters
 * @property {string[]} declared
 * @property {string[]} probed
 * @property {string[]} [safe]
 * @property {boolean} [table]
 * @property {boolean} [instant]
 * @property {BridgeOptions} [bridge]
 * @property {string} [tool]
 */

/** @typedef {(scope: Scope) => (...values: unknown[]) => Promise<unknown>} Factory */

const SILENCE_MS = 6000;
const RECHECK_MS = 2000;
const ORPHAN_GRACE_MS = 1000;
const ORPHANED = `Python was silent for ${SILENCE_MS / 1000} s, and a sandboxed page cannot tell a busy one from a dead one.`;

/** @param {Carrier} carrier */
export function createRuntime(carrier) {
  const runtime = new Runtime(carrier);
  return {
    receive: runtime.receive.bind(runtime),
    uncaught: runtime.uncaught.bind(runtime),
    dispose: () => runtime.dispose(),
    complete: completerFor(runtime.lasting),
  };
}

export class Runtime {
  /** @type {Map<number, Run>} */
  runs = new Map();
  /** @type {Scope} */
  kept = Object.create(null);
  /** @type {Run} */
  lasting = new Run(this, 0);
  /**
   * The running cells, oldest first. A stopped one stays until its code has unwound.
   * @type {Run[]}
   */
  #cells = [];
  /** @type {Map<number, Received>} */
  #inputs = new Map();
  /** @type {Map<Function, Map<number, () => void>>} */
  #timers = new Map();
  callables = new Callables(this);
  #listening = new AbortController();
  /** @type {number | undefined} */
  #watchdog;
  #departLast;
  #disposed = false;
  #carrier;

  /** @param {Carrier} carrier */
  constructor(carrier) {
    this.#carrier = carrier;
    /** @type {Outbox} */
    this.outbox = new Outbox(carrier);
    const { signal } = this.#listening;
    this.#departLast = followDeparture(this, carrier, signal);
    addEventListener("error", (event) => this.#onErrorEvent(event, event.error), { signal });
    addEventListener("unhandledrejection", (event) => this.#onErrorEvent(event, event.reason), { signal });
    this.#watch(SILENCE_MS);
    this.lasting.post("clock", [pageClock()]);
    this.outbox.flush();
  }

  /** The run that code from a finished cell now belongs to. */
  get current() {
    return this.#cells.at(-1) ?? this.lasting;
  }

  /**
   * @param {string | Uint8Array<ArrayBuffer>} packet
   * @param {Factory} [factory] the compiled script, for a packet that starts one
   */
  receive(packet, factory) {
    this.#retireStopped();
    this.outbox.refresh();
    const { text, buffers } =
      typeof packet === "string" ? { text: packet, buffers: [] } : unpackParts(packet);
    for (const line of text.split("\n")) {
      const tab = line.indexOf("\t");
      const [kind, id, bufferCount, numbers] = parseJson(line.slice(0, tab));
      this.#handle(
        kind,
        id,
        numbers,
        { text: line.slice(tab + 1), buffers: buffers.splice(0, bufferCount) },
        factory,
      );
    }
  }

  /**
   * Show an uncaught error in the output of the run that it came from, if there is one.
   * @param {any} error
   */
  uncaught(error) {
    const stack = String(error?.stack);
    [...this.runs.values()].find((run) => stack.includes(`${run.url}:`))?.report(error);
  }

  /**
   * Stop every run and leave the page as it was found.
   * @param {boolean} orphaned Python seems dead. If it is only silent, it has to learn that we have gone.
   */
  dispose(orphaned = false) {
    if (this.#disposed) return;
    this.#disposed = true;
    const begun = [...this.runs.keys()];
    cancelTimer(this.#watchdog);
    for (const run of this.runs.values()) {
      if (run instanceof Bridge) run.shutDown("stopped", ORPHAN_GRACE_MS);
      else run.stop();
    }
    const finish = () => {
      for (const run of this.runs.values()) run.stop();
      this.lasting.stop();
      inNextTask(() => {
        this.#listening.abort();
        if (!orphaned) return;
        this.lasting.post("orphaned", begun);
        this.outbox.flush();
      });
      this.#carrier.release?.();
    };
    if ([...this.runs.values()].some((run) => run instanceof Bridge)) startTimer(finish, ORPHAN_GRACE_MS);
    else finish();
  }

  /**
   * How to cancel each timer that `clear` clears, by its id.
   * @param {Function} clear
   */
  timersOf(clear) {
    const timers = this.#timers.get(clear) ?? new Map();
    this.#timers.set(clear, timers);
    return /** @type {Map<number, () => void>} */ (timers);
  }

  overflow(cause = "Python has not taken them. Await something between sends") {
    return new Refusal(
      `the limit of ${inMegabytes(LIMITS.MAX_WAITING_BYTES)} of messages wait in the page: ${cause}.`,
    );
  }

  /**
   * @param {string} kind
   * @param {number} id
   * @param {number[]} numbers
   * @param {Received} payload
   * @param {Factory} [factory]
   */
  #handle(kind, id, numbers, payload, factory) {
    if (this.#disposed && kind !== "acknowledge") return;
    const run = this.runs.get(id);
    const bridge = run instanceof Bridge ? run : undefined;
    switch (kind) {
      case "inputs":
        return this.#inputs.set(id, payload);
      case "start":
        return this.#start(id, numbers[0], parseJson(payload.text), factory);
      case "messages":
        return bridge?.deliver(numbers[0], Boolean(numbers[1]), payload);
      case "end":
        return bridge?.endInput();
      case "stop":
        return bridge?.shutDown("stopped");
      case "abort":
        this.#inputs.delete(id);
        return bridge ? bridge.abort() : run && this.#stop(run);
      case "answer":
        return this.callables.answer(numbers[0], Boolean(numbers[1]), payload);
      case "acknowledge":
        return this.outbox.acknowledge(numbers[0]);
      case "beat":
        return this.#watch(SILENCE_MS);
      case "detach":
        return this.dispose();
    }
  }

  /**
   * A call that waited behind a busy page cannot be withdrawn, so one that is late does not start.
   * @param {number} id
   * @param {number} startBy
   * @param {Options} options
   * @param {Factory} [factory]
   */
  #start(id, startBy, options, factory) {
    const { url, bridge } = options;
    const run = bridge ? new Bridge(this, id, url, bridge) : new Run(this, id, url);
    const isLate = pageClock() > startBy;
    if (isLate || factory) run.post(isLate ? "late" : "started", [pageClock()]);
    // Python must know that code which can spin has begun. For other code, the news travels with the result.
    if (isLate || (factory && !options.instant)) this.outbox.flush();
    if (isLate) return;
    const { expose } = this.#carrier;
    if (expose) options.safe = options.safe?.filter((name) => expose.includes(name)) ?? expose;
    this.runs.set(id, run);
    if (run instanceof Bridge) {
      run.execute(() => this.#script(run, Object.create(this.kept), options, factory));
      this.#departLast();
    } else if (options.tool) this.#settle(run, options, () => this.#tool(run, options));
    else this.#cell(run, options, factory);
  }

  /**
   * @param {Run} run
   * @param {Options} options
   * @param {Factory} [factory]
   */
  #cell(run, options, factory) {
    /** @type {Scope} */
    const scope = this.#cells.length ? Object.create(this.kept) : this.kept;
    const fresh = options.declared.filter((name) => !(name in scope));
    for (const name of fresh) scope[name] = undefined;
    this.#cells.push(run);
    this.#settle(run, options, async () => {
      try {
        return await this.#script(run, scope, options, factory);
      } catch (error) {
        for (const name of fresh) if (scope[name] === undefined) delete scope[name];
        throw error;
      }
    });
  }

  /**
   * @param {Run} run
   * @param {Scope} scope
   * @param {Options} options
   * @param {Factory} [factory]
   */
  #script(run, scope, options, factory) {
    Object.assign(scope, this.#takeInputs(run));
    const { safe, probed } = options;
    const script = /** @type {Factory} */ (factory)(safe ? safeScope(scope, safe, probed) : scope);
    return script(...argumentsFor(run, scope, options, run instanceof Bridge ? run.own : {}));
  }

  /**
   * @param {Run} run
   * @param {Options} options
   */
  #tool(run, { tool, safe }) {
    const values = this.#takeInputs(run) ?? [];
    if (safe) throw new DOMException("This page allows only safe mode.", "SafeModeError");
    return /** @type {Record<string, Function>} */ (tools)[String(tool)](run, ...values);
  }

  /** @param {Run} run */
  #takeInputs({ id }) {
    const payload = this.#inputs.get(id);
    this.#inputs.delete(id);
    return payload && decodeValue(payload, this.callables.make);
  }

  /**
   * @param {Run} run
   * @param {Options} options
   * @param {() => unknown} work
   */
  async #settle(run, { table, instant }, work) {
    try {
      const value = /** @type {any} */ (await work());
      if (run.stopped) return;
      run.post("result", [], table && classOf(value) === "HTMLTableElement" ? readHtmlTable(value) : value);
      run.bequeath();
      this.#retire(run);
    } catch (error) {
      if (run.stopped) return;
      run.post("failed", [], run.describe(error));
      this.#stop(run);
    }
    // Other code may have left microtasks behind, which its result is not to wait for.
    if (instant) this.outbox.rest();
    this.outbox.flush();
  }

  /** @param {Run} run */
  #stop(run) {
    run.stop();
    inNextTask(() => this.#retire(run));
  }

  #retireStopped() {
    for (const run of this.#cells) if (run.stopped) this.#retire(run);
  }

  /** @param {Run} run */
  #retire(run) {
    this.runs.delete(run.id);
    this.#cells = this.#cells.filter((cell) => cell !== run);
  }

  /**
   * @param {Event} event
   * @param {unknown} error
   */
  #onErrorEvent(event, error) {
    if (error instanceof Stopped) event.preventDefault();
    else this.uncaught(error);
  }

  /**
   * Silence may be a busy kernel, so the carrier is asked before anything ends.
   * @param {number} ms
   */
  #watch(ms) {
    cancelTimer(this.#watchdog);
    this.#watchdog = startTimer(() => {
      // Set from a task of its own, as a hidden tab runs a chain of timers only once a minute.
      if (this.#carrier.alive()) return inNextTask(() => this.#disposed || this.#watch(RECHECK_MS));
      for (const run of this.runs.values()) if (!run.stopped) run.report(new Error(ORPHANED));
      this.dispose(true);
    }, ms);
  }
}
