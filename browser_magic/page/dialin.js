// A page's connection to the hub: it holds a name, and opens a link for each client. See hub/pages.py.
import { cancelTimer, pageClock, parseJson, startTimer } from "./builtins.js";
import { toJsonRecord } from "./dialin-frames.js";
import { onLeaving, openLink, prepareCompiler } from "./dialin-link.js";
import { hmacSha256 } from "./hmac.js";
import { whyTooOld } from "./too-old.js";

/**
 * `expose` names the page's globals that scripts may see; `full` lifts safe mode altogether.
 * @typedef {{port: number, token: string, expose?: string[], full?: boolean}} DialOptions
 */

const FIRST_REDIAL_MS = 200;
const LAST_REDIAL_MS = 3000;
/** Firefox drops sockets when a navigation begins. A page that is still here after this long is staying. */
const LEAVING_MS = 10_000;
const SETTLED_POLL_MS = 50;
/** Pasting the snippet again replaces the first connection, though the two share no variable. */
const REPLACE_EVENT = "browser-magic-replace";

/**
 * Connect this page to the hub as `name`, and again after any drop.
 * `connected` resolves when the hub first accepts it, and rejects if that can never happen.
 * @param {string} name
 * @param {DialOptions} options
 */
export function connectAs(name, { port, token, expose = [], full = false }) {
  if (typeof name !== "string" || typeof token !== "string") {
    throw new TypeError(
      "connectAs needs a name and its token: `browser-magic snippet NAME --token` prints it.",
    );
  }
  if (!Array.isArray(expose) || expose.some((each) => typeof each !== "string") || (full && expose.length)) {
    throw new TypeError("connectAs takes either `expose`, an array of names of globals, or `full: true`.");
  }
  const dialler = new Dialler(name, port, token, full === true ? undefined : [...expose]);
  return { connected: dialler.connected, close: () => dialler.close() };
}

class Dialler {
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {WebSocket | undefined} */
  #welcomed;
  /** @type {Set<{close(): void}>} */
  #links = new Set();
  /** @type {number | undefined} */
  #timer;
  #delay = FIRST_REDIAL_MS;
  #leavesBy = 0;
  #listening = new AbortController();
  #accept = () => {};
  /** @type {(error: Error) => void} */
  #refuse = () => {};
  #name;
  #port;
  #token;
  #expose;

  /**
   * @param {string} name
   * @param {number} port
   * @param {string} token
   * @param {string[] | undefined} expose
   */
  constructor(name, port, token, expose) {
    this.#name = name;
    this.#port = port;
    this.#token = token;
    this.#expose = expose;
    /** @type {Promise<void>} */
    this.connected = new Promise((resolve, reject) => {
      this.#accept = resolve;
      this.#refuse = reject;
    });
    this.connected.catch(() => {}); // The console is told in any case.

    const { signal } = this.#listening;
    dispatchEvent(new Event(`${REPLACE_EVENT} ${name}`));
    addEventListener(`${REPLACE_EVENT} ${name}`, () => this.close(), { signal });
    // The back/forward cache would leave the socket open, and the name taken.
    onLeaving((code) => this.#hangUp(code), signal);
    addEventListener("beforeunload", () => this.#expectToLeave(), { signal });
    addEventListener("pageshow", (event) => event.persisted && this.#comeBack(), { signal });
    addEventListener("securitypolicyviolation", (event) => this.#violated(event), { signal });
    // From a timer, because a console lets what is pasted into it ignore the page's CSP.
    this.#timer = startTimer(() => this.#start());
  }

  close() {
    this.#listening.abort();
    this.#hangUp();
    for (const link of this.#links) link.close();
    this.#refuse(new Error("The connection was closed before the hub accepted it."));
  }

  get #address() {
    return `ws://127.0.0.1:${this.#port}`;
  }

  async #start() {
    const problem = whyTooOld();
    if (problem) return this.#fail(problem);
    try {
      await prepareCompiler();
    } catch {
      return this.#failByPolicy("evaluating code (script-src has no 'unsafe-eval', or Trusted Types are on)");
    }
    if (!this.#listening.signal.aborted) this.#dial();
  }

  #expectToLeave() {
    this.#leavesBy = pageClock() + LEAVING_MS;
    // After `window.close()` Chromium cuts the sockets before `pagehide`, just as it does after a crash.
    this.#welcomed?.send(toJsonRecord({ ...this.#about(), leaving: true }));
  }

  #comeBack() {
    this.#leavesBy = 0;
    this.#dial();
  }

  #dial() {
    this.#hangUp();
    let socket;
    try {
      socket = this.#socket = new WebSocket(`${this.#address}/dial`);
    } catch (/** @type {any} */ error) {
      if (error.name === "NS_ERROR_CONTENT_BLOCKED")
        return this.#failByPolicy(`connecting to ${this.#address}`);
      return this.#fail(`The browser does not let this page open ${this.#address}: ${error}`);
    }
    const nonce = crypto.getRandomValues(new Uint32Array(4)).join("-");
    let trusted = false;
    socket.onopen = () => socket.send(toJsonRecord({ name: this.#name, nonce }));
    socket.onclose = () => this.#redial();
    socket.onmessage = ({ data }) => {
      const message = parseJson(data);
      if (message.type === "refused") return this.#fail(message.error);
      if (trusted) return this.#obey(socket, message);
      if (message.proof !== hmacSha256(this.#token, `${this.#port} ${nonce}`)) {
        return this.#fail(
          "The token is not this hub's for that name. Get a new one from `browser-magic snippet`.",
        );
      }
      trusted = true;
      socket.send(toJsonRecord({ token: this.#token, expose: this.#expose ?? null, ...this.#about() }));
    };
  }

  /**
   * @param {WebSocket} socket
   * @param {{type: string, key: string, loaded: boolean}} message
   */
  #obey(socket, { type, key, loaded }) {
    if (type === "welcome") {
      this.#welcomed = socket;
      this.#delay = FIRST_REDIAL_MS;
      const sees = this.#expose
        ? `the built-ins${this.#expose.map((name) => `, ${name}`).join("")}`
        : "everything";
      console.info("browser_magic: connected as %s. Scripts see %s.", this.#name, sees);
      this.#accept();
    } else if (type === "describe") {
      socket.send(toJsonRecord(this.#about()));
    } else if (type === "call") {
      this.#answer(socket, key, loaded);
    }
  }

  /**
   * @param {WebSocket} socket
   * @param {string} key
   * @param {boolean} whenSettled for a bridge that restarts, which wants the next page, loaded
   */
  #answer(socket, key, whenSettled) {
    if (socket !== this.#socket) return;
    if (whenSettled && (document.readyState !== "complete" || pageClock() < this.#leavesBy)) {
      startTimer(() => this.#answer(socket, key, whenSettled), SETTLED_POLL_MS);
      return;
    }
    const link = openLink(`${this.#address}/answer?key=${key}`, this.#expose, () => this.#links.delete(link));
    this.#links.add(link);
  }

  #about() {
    // Safe mode withholds `location`, and a query or fragment may hold a secret.
    return { title: document.title, url: this.#expose ? location.href.split(/[?#]/)[0] : location.href };
  }

  #redial() {
    if (this.#delay === FIRST_REDIAL_MS) {
      console.warn(
        `browser_magic: no hub answers on port ${this.#port}; trying again. Run \`browser-magic serve\`, ` +
          "and allow this site to reach your local network if the browser asks.",
      );
    }
    this.#timer = startTimer(() => this.#dial(), this.#delay);
    this.#delay = Math.min(this.#delay * 1.5, LAST_REDIAL_MS);
  }

  /** @param {number} [code] */
  #hangUp(code) {
    cancelTimer(this.#timer);
    if (!this.#socket) return;
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close(code);
    this.#socket = this.#welcomed = undefined;
  }

  /** @param {SecurityPolicyViolationEvent} event */
  #violated({ blockedURI, disposition }) {
    if (disposition === "enforce" && `${blockedURI}/`.startsWith(`${this.#address}/`)) {
      this.#failByPolicy(`connecting to ${this.#address}`);
    }
  }

  /** @param {string} what */
  #failByPolicy(what) {
    this.#fail(
      `This page's Content Security Policy forbids ${what}, so it cannot dial in. ` +
        "Attach to it through a debugging port instead: `browser-magic launch`.",
    );
  }

  /** @param {string} problem */
  #fail(problem) {
    console.error("browser_magic: %s", problem);
    this.#refuse(new Error(problem));
    this.close();
  }
}
