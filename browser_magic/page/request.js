// One request and every check on its response, for `magic.fetch` and `tab.fetch` alike.

import { NativePromise } from "./builtins.js";
import { RealmDate } from "./realm.js";
import { explainRefusal, NativeUrl, publicAddress, SIGN_IN_ADVICE } from "./refusal.js";

/** @import {Run} from "./run.js" */

/**
 * @typedef {object} Rules
 * @property {boolean} [retry] honour Retry-After even though the method is not GET
 * @property {boolean} [json] only JSON will do
 * @property {boolean} [raw] any body will do
 * @property {boolean} [pinned] the headers are secrets, which no redirect may take to another origin
 */

/**
 * @typedef {object} Answer
 * @property {string} asked the absolute URL that was requested
 * @property {string} url where its redirects ended
 * @property {number | null} status
 * @property {Record<string, string>} headers those that describe the body and the next page
 * @property {boolean} filtered whether CORS may have hidden headers
 * @property {ArrayBuffer} body
 * @property {string} problem why this is not what was asked for, or ""
 */

const RETRIES_INVITED = 8;
const RETRIES_UNINVITED = 3;
const LONGEST_RETRY_MS = 120_000;
const SIGN_IN_ADDRESS =
  /(^|[^a-z])(log[-_]?[io]n|sign[-_]?[io]n|sso|saml2?|o?auth2?|authori[sz]e|authenticate)([^a-z]|$)/i;
const SIGN_IN_ENDPOINT = /\/(log|sign)[-_]?in\/?$/i;
const API_PATH = /(^|\/)(api|graphql)(\/|$)|\.json$/i;

/** @type {Set<string>} */
const routesWithoutCookies = new Set();

/**
 * @param {Run} run
 * @param {string | URL} address
 * @param {RequestInit} init
 * @param {Rules} rules
 * @returns {Promise<Answer>}
 */
export async function checkedRequest(run, address, init, rules) {
  /** @type {Answer} */
  const answer = {
    asked: String(address),
    url: String(address),
    status: null,
    headers: {},
    filtered: false,
    body: new ArrayBuffer(0),
    problem: "",
  };
  /** @type {URL} */
  let url;
  try {
    url = new NativeUrl(address, document.baseURI);
  } catch {
    const page = publicAddress(document.baseURI);
    return {
      ...answer,
      problem: `The URL is malformed, or cannot be relative to ${page}. Give a whole one.`,
    };
  }
  answer.asked = answer.url = url.href;
  const options = { cache: /** @type {RequestCache} */ ("no-store"), ...init };
  options.method = options.method?.toUpperCase() ?? "GET";
  if (rules.pinned)
    Object.assign(options, url.origin === origin ? { mode: "same-origin" } : { redirect: "error" });
  const what = `${options.method} ${publicAddress(url)}`;
  if (!canRequest(url, options)) {
    const advice =
      "GET and HEAD take no body, a URL no password, and a header only Latin-1 text on one line.";
    return { ...answer, problem: `${what} is not a request that the browser will make. ${advice}` };
  }

  /** @type {Response | undefined} */
  let response;
  try {
    response = await patientRequest(run, url, options, rules.retry || options.method === "GET");
    answer.body = await response.arrayBuffer();
  } catch (error) {
    if (run.signal.aborted || init.signal?.aborted) throw error;
    const cause = response ? "broke off before its end. Try again." : await explainRefusal(run, url, options);
    return { ...answer, problem: `${what} ${cause}` };
  }
  answer.url = response.url || url.href;
  answer.status = response.status;
  answer.filtered = response.type === "cors";
  for (const name of ["content-type", "content-disposition", "link"]) {
    answer.headers[name] = response.headers.get(name) ?? "";
  }
  const fault = wrongPage(url, options, rules, response, answer) || badStatus(response);
  return { ...answer, problem: fault && `${what} ${fault}` };
}

/**
 * The browser's own complaint would quote the header or the password.
 * @param {URL} url
 * @param {RequestInit} options
 */
function canRequest(url, options) {
  try {
    return Boolean(new Request(url, options));
  } catch {
    return false;
  }
}

/**
 * Another origin gets its cookies if it accepts them: `fetch` alone would quietly ask as a stranger.
 * @param {Run} run
 * @param {URL} url
 * @param {RequestInit} options
 */
async function requestWithCookies(run, url, options) {
  // CORS rules are set route by route. Numbers are ids, so that a list of them is not all asked for twice.
  const route = url.origin + url.pathname.replace(/\b\d+\b/g, "0");
  if (options.credentials || url.origin === origin || routesWithoutCookies.has(route)) {
    const response = await run.fetch(url, options);
    if (response.status === 401 || response.status === 403) routesWithoutCookies.delete(route);
    return response;
  }
  // Only a GET may be sent twice, so for the other methods a HEAD finds out.
  const trial = options.method === "GET" ? options : { method: "HEAD", signal: options.signal };
  const accepted = await run.fetch(url, { ...trial, credentials: "include" }).catch(() => null);
  if (accepted) return trial === options ? accepted : run.fetch(url, { ...options, credentials: "include" });
  const response = await run.fetch(url, options);
  if (response.ok && trial === options) routesWithoutCookies.add(route);
  return response;
}

/** @param {Response} response */
function retryAfterMs(response) {
  const text = response.headers.get("retry-after")?.trim() ?? "";
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text) * 1000;
  // The server's own clock, where it can be read, since ours may be minutes off.
  const now = RealmDate.parse(response.headers.get("date") ?? "") || RealmDate.now();
  return Math.max(0, RealmDate.parse(text) - now);
}

/**
 * @param {Run} run
 * @param {URL} url
 * @param {RequestInit} options
 * @param {boolean} mayRetry
 */
async function patientRequest(run, url, options, mayRetry) {
  for (let retries = 0; ; retries++) {
    const response = await requestWithCookies(run, url, options);
    if (!mayRetry || (response.status !== 429 && response.status !== 503)) return response;
    const asked = retryAfterMs(response);
    const invited = !Number.isNaN(asked);
    if (asked > LONGEST_RETRY_MS || retries >= (invited ? RETRIES_INVITED : RETRIES_UNINVITED))
      return response;
    await response.body?.cancel();
    await run.sleep(invited ? asked : 500 * 2 ** retries);
  }
}

/** @param {Response} response */
function badStatus(response) {
  if (response.ok) return "";
  const status = `gave ${response.status} ${response.statusText}`.trim();
  if (response.status === 401 || response.status === 403) {
    return `${status}. ${SIGN_IN_ADVICE} If the page sends a token, capture a request with %bwatch and pass it as \`like\`.`;
  }
  if (response.status === 429 || response.status === 503) {
    const wait = retryAfterMs(response);
    return `${status}. Try again ${wait > 0 ? `in ${Math.ceil(wait / 1000)} s` : "later"}, or more slowly.`;
  }
  return `${status}. The error's \`body\` has the server's answer.`;
}

/**
 * Why this is a web page and not the data that was asked for, or "".
 * @param {URL} url
 * @param {RequestInit} options
 * @param {Rules} rules
 * @param {Response} response
 * @param {Answer} answer
 */
function wrongPage(url, options, rules, response, answer) {
  /** @param {number} bytes */
  const start = (bytes) => new TextDecoder().decode(answer.body.slice(0, bytes));
  const type = answer.headers["content-type"] ?? "";
  const isDocument = /^\s*<(!doctype html|html)/i.test(start(256));
  // Servers that do not set a type send JSON as text/html.
  const isHtml = isDocument || (/html/i.test(type) && /^\s*(<|$)/.test(start(256)));
  const asksPassword = isHtml && /<input[^>]+type=["']?password/i.test(start(1 << 20));
  const signIn = isHtml ? SIGN_IN_ADDRESS : SIGN_IN_ENDPOINT;
  /** @param {URL} place */
  const isSignIn = (place) => signIn.test((place.host === url.host ? "" : place.host) + place.pathname);
  const landed = new NativeUrl(answer.url);
  const moved = response.redirected && publicAddress(landed) !== `${publicAddress(url)}/`;
  if (moved && (asksPassword || (isSignIn(landed) && !isSignIn(url)))) {
    return `was redirected to a sign-in page, ${publicAddress(landed)}. ${SIGN_IN_ADVICE}`;
  }
  const accept = new Headers(options.headers).get("accept") ?? "";
  const seemsApi = isDocument && API_PATH.test(url.pathname) && !/html/.test(accept);
  const wantsJson = rules.json || /json/i.test(type) || /^application\/json$/.test(accept) || seemsApi;
  if (!isHtml || !response.ok || rules.raw || !wantsJson || !answer.body.byteLength) return "";
  const place = moved ? ` (${publicAddress(landed)})` : "";
  if (asksPassword) return `gave a sign-in page${place} where JSON was expected. ${SIGN_IN_ADVICE}`;
  return `gave an HTML page${place} where JSON was expected. Check the URL and the login; \`raw\` gives the page itself.`;
}

/**
 * Make the requests, `concurrency` at a time, and hand Python each answer with its number.
 * @param {Run} run
 * @param {[string, RequestInit, Rules][]} requests
 * @param {number} concurrency
 * @param {(number: number, answer: Answer) => Promise<void>} deliver
 */
export async function checkedRequests(run, requests, concurrency, deliver) {
  const waiting = requests.entries();
  const work = async () => {
    for (const [number, request] of waiting) await deliver(number, await checkedRequest(run, ...request));
  };
  await NativePromise.all(Array.from({ length: concurrency }, work));
}
