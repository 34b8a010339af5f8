// Python callables, as async functions.
import { NativePromise } from "./builtins.js";
import { decodeValue } from "./decode.js";

/** @import {Received} from "./payload.js" */
/** @import {Runtime} from "./runtime.js" */

export class Callables {
  /** @type {Map<number, {resolve: (value: unknown) => void, reject: (error: Error) => void}>} */
  #calls = new Map();
  #count = 0;
  #runtime;
  /** Python lets go of a callable once the page has. */
  #alive = new FinalizationRegistry((/** @type {number} */ number) =>
    this.#runtime.lasting.post("forget", [number]),
  );

  /** @param {Runtime} runtime */
  constructor(runtime) {
    this.#runtime = runtime;
  }

  /** @param {number} number what Python knows the callable by */
  make = (number) => {
    const fn = (/** @type {unknown[]} */ ...values) =>
      new NativePromise((resolve, reject) => {
        const call = ++this.#count;
        this.#runtime.current.post("call", [call, number], values);
        this.#calls.set(call, { resolve, reject });
        this.#runtime.outbox.hurry();
      });
    this.#alive.register(fn, number);
    return fn;
  };

  /**
   * @param {number} call
   * @param {boolean} succeeded
   * @param {Received} payload
   */
  answer(call, succeeded, payload) {
    const value = decodeValue(payload, this.make);
    if (succeeded) this.#calls.get(call)?.resolve(value);
    else this.#calls.get(call)?.reject(Object.assign(new Error(value.message), { name: value.name }));
    this.#calls.delete(call);
  }
}
