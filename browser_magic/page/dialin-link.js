// The page's half of the dial-in backend: one socket and one runtime.
import { NativePromise, parseJson } from "./builtins.js";
import { FrameWriter, gatherMessages, linkDecoder, toJsonRecord, WITHDRAWN } from "./dialin-frames.js";
import { createRuntime } from "./runtime.js";

/** @import {Factory} from "./runtime.js" */

const CLOSE_NAVIGATED = 4000;
const CLOSE_TAB_CLOSED = 4001;

// Called by another name, it compiles in the global scope, and unlike `Function` it adds no lines.
// biome-ignore lint/security/noGlobalEval: running the client's code is what a link is for.
let evaluateGlobally = globalThis.eval;

/**
 * Rejects if the page's CSP forbids compiling.
 * Compiled code inherits the standing of the script that compiled it. From another origin, as /connect.js is,
 * or from a console, its uncaught errors would be hidden and `import()` would fail. So the compiler is made
 * with no script of ours as its caller: Firefox needs the promise for that, and Chrome the timer.
 */
export async function prepareCompiler() {
  const type = `browser-magic-${Math.random()}`;
  const handOver = `dispatchEvent(new CustomEvent("${type}", {detail: (run => code => run(code))(eval)}))`;
  /** @type {any} */
  const handed = await new NativePromise((resolve, reject) => {
    addEventListener(type, resolve, { once: true });
    NativePromise.resolve(`setTimeout('${handOver}')`).then(evaluateGlobally).catch(reject);
  });
  evaluateGlobally = handed.detail;
}

/**
 * Call `leave` as the document goes, with the close code that tells the hub why.
 * @param {(code: number) => void} leave
 * @param {AbortSignal} signal
 */
export function onLeaving(leave, signal) {
  // Chromium has not set `closed` by then, but it announces every navigation with `pageswap`.
  let mayNavigate = !("onpageswap" in globalThis);
  /** @param {PageTransitionEvent} event */
  const onHide = ({ isTrusted, persisted }) =>
    isTrusted && leave(persisted || (mayNavigate && !closed) ? CLOSE_NAVIGATED : CLOSE_TAB_CLOSED);
  addEventListener("pageswap", () => (mayNavigate = true), { signal });
  addEventListener("pagehide", onHide, { signal });
}

/**
 * @param {string} url
 * @param {string[] | undefined} expose
 * @param {() => void} onEnd
 */
export function openLink(url, expose, onEnd) {
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  const listening = new AbortController();
  /** @type {ReturnType<typeof createRuntime> | undefined} */
  let runtime;
  const isOpen = () => socket.readyState === socket.OPEN;
  const writer = new FrameWriter(socket);
  const hurry = () => isOpen() && writer.allow(Infinity);

  /** @param {number} [code] */
  function close(code) {
    socket.onclose = socket.onmessage = null;
    hurry();
    socket.close(code);
    listening.abort();
    runtime?.dispose();
    onEnd();
  }

  socket.onclose = () => close();
  socket.onopen = () => {
    socket.send("R");
    /** @type {number | undefined} */
    let closeCode;
    onLeaving((code) => (closeCode = code), listening.signal);
    const started = createRuntime({
      emit: (packet, run) => isOpen() && writer.packet(packet, run),
      alive: isOpen,
      hurry,
      depart: () => close(closeCode),
      lossless: true,
      expose,
    });
    runtime = started;
    socket.onmessage = gatherMessages((kind, body) => {
      const problem = obeyMessage(started, writer, kind, body, Boolean(expose));
      if (isOpen()) writer.frame(`A${problem}`);
    });
  };
  return { close };
}

/**
 * @param {ReturnType<typeof createRuntime>} runtime
 * @param {FrameWriter} writer
 * @param {string} kind
 * @param {Uint8Array<ArrayBuffer>} body
 * @param {boolean} isSafe
 * @returns {string} what went wrong, as JSON, or nothing
 */
function obeyMessage(runtime, writer, kind, body, isSafe) {
  try {
    if (kind === "B") runtime.receive(body);
    else if (kind === "T") runtime.receive(linkDecoder.decode(body));
    else if (kind === "C") checkBody(linkDecoder.decode(body));
    else if (kind === "M") writer.allow(Number(linkDecoder.decode(body)));
    else if (kind === "W") writer.withdraw(Number(linkDecoder.decode(body)));
    else if (kind !== WITHDRAWN) {
      const { source, strict, packet } = parseJson(linkDecoder.decode(body));
      if (isSafe) checkIsOneExpression(source);
      if (isSafe) checkHasNoImport(source);
      runtime.receive(packet, compileFactory(source, strict || isSafe));
    }
    return "";
  } catch (/** @type {any} */ error) {
    return toJsonRecord({
      name: String(error?.name),
      message: String(error?.message),
      line: lineOfError(error),
    });
  }
}

/**
 * @param {string} source
 * @param {boolean} strict
 * @returns {Factory}
 */
function compileFactory(source, strict) {
  const inner = strict ? `(function(){"use strict";return (${source}\n)})()` : `(${source}\n)`;
  return evaluateGlobally(`(function(){with(arguments[0])return ${inner}})`);
}

/**
 * Text that closed our parenthesis would run outside the safe scope. It cannot close a bracket as well.
 * @param {string} source
 */
function checkIsOneExpression(source) {
  new Function(`[${source}\n]`);
}

/**
 * `import()` is syntax, which no scope can withhold. Spelt with an escape, the word means the same in a
 * string or as a property, and is an error as a keyword.
 * @param {string} source
 */
function checkHasNoImport(source) {
  try {
    if (source.includes("import")) checkIsOneExpression(source.replaceAll("import", "imp\\u006frt"));
  } catch {
    throw new ReferenceError("import() is not available in safe mode.");
  }
}

/**
 * The constructor parses a body by itself, so nothing in it can close the function and run.
 * @param {string} body
 */
function checkBody(body) {
  try {
    new /** @type {any} */ ((async () => {}).constructor)(body);
  } catch (/** @type {any} */ error) {
    throw Object.assign(error, { linesAdded: 2 });
  }
}

/**
 * V8 gives the line of a syntax error only to a listener of uncaught errors.
 * @param {any} error
 * @returns {number | null}
 */
function lineOfError(error) {
  if (error?.name !== "SyntaxError") return null;
  let line = error.lineNumber;
  if (line === undefined) {
    /** @param {ErrorEvent} event */
    const intercept = (event) => {
      line = event.lineno;
      event.preventDefault();
      event.stopImmediatePropagation();
    };
    addEventListener("error", intercept, { capture: true });
    reportError(error);
    removeEventListener("error", intercept, { capture: true });
  }
  return line ? line - (error.linesAdded ?? 0) : null;
}
