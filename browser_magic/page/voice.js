// Calls Python's binding, and has the last calls repeated by a catcher. See backends/cdp/catcher.py.

const { createObjectURL, revokeObjectURL } = URL;
const Channel = BroadcastChannel;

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

  /** @param {string} text */
  say(text) {
    this.#count++;
    if (this.#channelName) this.#recent.push(text);
    this.#binding(text);
  }

  /** @param {number} count */
  heard(count) {
    this.#recent.splice(0, this.#recent.length - (this.#count - count));
  }

  /** The address of an empty page of this origin, if it has one. It holds until `repeatOn`. */
  blankPage() {
    const url = createObjectURL(new Blob([], { type: "text/html" }));
    this.#blankPage = url;
    return url.startsWith("blob:http") ? url : "";
  }

  /** @param {string | null} channelName */
  repeatOn(channelName) {
    revokeObjectURL(this.#blankPage);
    this.#channelName = channelName;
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
