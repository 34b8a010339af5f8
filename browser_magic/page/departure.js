// A runtime's part in its page's leaving: get everything out, and leave nothing that could wake up later.
import { Bridge } from "./bridge.js";
import { cancelTimer, startTimer } from "./builtins.js";

/** @import {Carrier, Runtime} from "./runtime.js" */

/** A navigation can be called off, and nothing tells the page so. */
const LEAVING_MS = 3000;

/**
 * Returns a function to call when a script may have added a `pagehide` listener, which has to come before ours.
 * @param {Runtime} runtime
 * @param {Carrier} carrier
 * @param {AbortSignal} signal
 */
export function followDeparture(runtime, carrier, signal) {
  const { outbox, runs } = runtime;
  /** @type {number | undefined} */
  let timer;

  function hurry() {
    outbox.leaving = true;
    outbox.flush();
    carrier.hurry?.();
    cancelTimer(timer);
    timer = startTimer(() => {
      outbox.leaving = false;
      for (const run of runs.values()) if (run instanceof Bridge) run.wake();
    }, LEAVING_MS);
  }

  /**
   * A `finally` that this sets off runs before the next listener, and may still send.
   * @param {Event} event
   */
  function unload({ isTrusted }) {
    if (!isTrusted) return;
    hurry();
    for (const run of runs.values()) {
      if (run instanceof Bridge) run.unload();
      else run.stop();
    }
  }

  /** @param {Event} event */
  function depart({ isTrusted }) {
    if (!isTrusted) return;
    for (const run of runs.values()) if (run instanceof Bridge) run.discard();
    hurry();
    outbox.sayFarewell();
    carrier.depart?.();
    runtime.dispose();
  }

  /** @param {Event} event */
  function begin({ isTrusted }) {
    hurry();
    departLast();
    if (isTrusted) carrier.warn?.();
  }

  function departLast() {
    removeEventListener("pagehide", depart);
    addEventListener("pagehide", depart, { signal });
  }

  addEventListener("pagehide", unload, { signal });
  addEventListener("beforeunload", begin, { signal });
  departLast();
  return departLast;
}
