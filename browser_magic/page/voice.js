// How texts reach Python over CDP: through the binding, in the reply to a call, or at the last through a catcher.

import { NativeUrl } from "./refusal.js";

const { createObjectURL, revokeObjectURL } = NativeUrl;
const Channel = globalThis.BroadcastChannel;

export class Voice {
  #binding;
  #key;
  #count = 0;
  /**
   * The newest texts, which Python has not acknowledged.
   * @type {string[]}
   */
  #recent = [];
  #blankPage = "";
  #isInCall = false;
  /** A text that waits for the reply to the current call, which is quicker than an event beside it. */
  #held = "";
  /** Chrome reads this only after the call's microtasks have run. */
  #reply = Object.defineProperty({}, "said", { enumerable: true, get: () => this.#endCall() });
  /** @type {string | null} */
  #channelName = null;

  /**
   * @param {(text: string) => void} binding
   * @param {string} key
   */
  constructor(binding, key) {
    this.#binding = binding;
    this.#key = key;
  }

  /**
   * @param {string} text
   * @param {boolean} [mayWait] for the end of this task
   */
  say(text, mayWait) {
    this.#count++;
    if (this.#channelName) this.#recent.push(text);
    if (this.#held) this.#binding(this.#endCall());
    if (mayWait && this.#isInCall) this.#held = text;
    else this.#binding(text);
  }

  /** Returns what the call is to return. If the last call was terminated, its text is still here. */
  beginCall() {
    if (this.#held) this.#binding(this.#endCall());
    this.#isInCall = true;
    return this.#reply;
  }

  #endCall() {
    const held = this.#held;
    this.#held = "";
    this.#isInCall = false;
    return held;
  }

  /** @param {number} count */
  heard(count) {
    this.#recent.splice(0, this.#recent.length - (this.#count - count));
  }

  /** The address of an empty page of this origin. It holds until `repeatOn`. */
  blankPage() {
    this.#blankPage = createObjectURL(new Blob([], { type: "text/html" }));
    return this.#blankPage;
  }

  /** @param {string | null} channelName */
  repeatOn(channelName) {
    revokeObjectURL(this.#blankPage);
    this.#channelName = channelName;
  }

  /** Chrome waits for `beforeunload` to end before it moves the session, so all that has been said will arrive. */
  warn() {
    // A frame from another site has channels of its own, so it is not worth waiting long for.
    if (window === top) this.say("l");
    this.#recent = [];
  }

  depart() {
    this.say("z");
    if (!this.#channelName) return;
    // Opened only now, since an open channel can keep a page out of the back/forward cache.
    const channel = new Channel(this.#channelName);
    const texts = this.#recent.splice(0);
    channel.postMessage({ key: this.#key, first: this.#count - texts.length, texts });
    channel.close();
    this.#channelName = null;
  }
}
