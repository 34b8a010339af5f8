// `magic.fetch`: a queue, the shared checks, and the parsed body.

import { NativePromise, parseJson } from "./builtins.js";
import { RealmJson } from "./realm.js";
import { NativeUrl, publicAddress } from "./refusal.js";
import { checkedRequest } from "./request.js";

/** @import {Run} from "./run.js" */
/** @import {Answer} from "./request.js" */

// Chrome fails requests when thousands are open at once.
const FETCHES_AT_ONCE = 6;
const TEXT_TYPE = /^text\/|[/+](xml|javascript|yaml|x-ndjson|jsonl|csv|x-www-form-urlencoded)$/;

/** @type {Set<() => void>} */
const queuedFetches = new Set();
let openFetches = 0;

/**
 * @param {Run} run
 * @param {string | URL} url
 * @param {RequestInit & {json?: unknown, raw?: boolean}} [options]
 */
export async function fetchParsed(run, url, { json, raw, ...init } = {}) {
  if (typeof url !== "string" && !(url instanceof NativeUrl)) throw new TypeError("magic.fetch needs a URL.");
  if (json !== undefined) {
    const headers = new Headers(init.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    Object.assign(init, {
      method: init.method ?? "POST",
      headers,
      body: RealmJson.stringify(json, exactValue),
    });
  }
  const answer = await inTurn(run, () => checkedRequest(run, url, init, { raw }));
  let body;
  try {
    body = raw ? blobOf(answer) : parseAnswer(answer);
  } catch (error) {
    body = blobOf(answer);
    const advice = "{raw: true} gives the bytes.";
    answer.problem ||= `${publicAddress(answer.url)} ${/** @type {Error} */ (error).message}. ${advice}`;
  }
  if (!answer.problem) return body;
  throw Object.assign(new Error(answer.problem), { name: "FetchError", status: answer.status, body });
}

/**
 * @param {Run} run
 * @param {() => Promise<Answer>} request
 */
async function inTurn(run, request) {
  run.signal.throwIfAborted();
  let begin = () => {};
  try {
    if (openFetches < FETCHES_AT_ONCE) openFetches++;
    else {
      const turn = new NativePromise((resolve) => {
        begin = () => resolve(undefined);
        queuedFetches.add(begin);
      });
      // Guarded, or a bridge that is being stopped would send what is queued during its grace.
      await run.guard(turn);
      run.signal.throwIfAborted();
    }
    return /** @type {Answer} */ (await run.guard(request()));
  } finally {
    if (!queuedFetches.delete(begin)) {
      const [next] = queuedFetches;
      if (next && queuedFetches.delete(next)) next();
      else openFetches--;
    }
  }
}

/** @param {Answer} answer */
const blobOf = ({ headers, body }) => new Blob([body], { type: headers["content-type"] });

/**
 * The same reading as `bodies.parse` in Python, with a Blob for whatever is neither JSON nor text.
 * @param {Answer} answer
 */
function parseAnswer(answer) {
  const { headers, body } = answer;
  const contentType = (headers["content-type"] ?? "").toLowerCase();
  const type = contentType.replace(/\s*;.*/, "");
  const isJson = /[/+]json$/.test(type);
  if (/^\s*attachment/i.test(headers["content-disposition"] ?? "")) return blobOf(answer);
  if (!body.byteLength && !TEXT_TYPE.test(type)) return null;
  if (!isJson && !TEXT_TYPE.test(type)) return blobOf(answer);
  const charset = /charset="?([\w-]+)/.exec(contentType)?.[1] ?? "utf-8";
  let text;
  try {
    text = new TextDecoder(charset, { fatal: true }).decode(body);
  } catch {
    throw new Error(`is not valid ${charset} text`);
  }
  if (!isJson) return text;
  try {
    // A reviver makes parsing several times slower, and only numbers this long need it.
    return /\d{16}/.test(text) ? parseJson(text, exactInteger) : parseJson(text);
  } catch (/** @type {any} */ error) {
    throw error.name === "SyntaxError" ? new Error("is not valid JSON") : error;
  }
}

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source: string}} [context]
 */
function exactInteger(_key, value, context) {
  if (typeof value !== "number" || Number.isSafeInteger(value)) return value;
  if (!context) throw new Error("has a number that this browser cannot read exactly. Use %bfetch");
  return /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
}

/**
 * @this {Record<string, unknown>}
 * @param {string} key
 * @param {unknown} value
 */
function exactValue(key, value) {
  // Prototype.js and its like give every array a `toJSON`, which would send it as text.
  if ("toJSON" in Array.prototype && Array.isArray(this[key])) return this[key];
  return typeof value === "bigint" ? Reflect.get(RealmJson, "rawJSON")(String(value)) : value;
}
