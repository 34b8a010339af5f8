// `fetch` says only "Failed to fetch". A few harmless requests find out why.

/** @import {Run} from "./run.js" */

const PROBE_MS = 3000;

/** `URL` by its standard alias, since many a page has a `URL` of its own. */
export const NativeUrl = globalThis.webkitURL;

export const SIGN_IN_ADVICE = "The login may have expired: sign in again in the tab.";

/**
 * `address` without its query and credentials, which may hold tokens.
 * @param {string | URL} address
 */
export function publicAddress(address) {
  const url = new NativeUrl(address);
  if (url.host) return `${url.protocol}//${url.host}${url.pathname.replace(/;[^/]*/g, "")}`;
  return url.protocol === "data:" ? "data:…" : url.protocol + url.pathname;
}

/**
 * The rest of a sentence that starts with the method and the URL.
 * @param {Run} run
 * @param {URL} url
 * @param {RequestInit} options
 */
export async function explainRefusal(run, url, options) {
  let policy = "";
  /** @param {SecurityPolicyViolationEvent} event */
  const notePolicy = (event) => {
    const ours = event.disposition === "enforce" && url.href.startsWith(event.blockedURI.split("?")[0] ?? "");
    if (ours && event.effectiveDirective === "connect-src") policy = event.effectiveDirective;
  };
  /** @param {RequestInit} init */
  const probe = async (init) => {
    const signal = AbortSignal.timeout(PROBE_MS);
    const response = await run.fetch(url, { cache: "no-store", ...init, signal }).catch(() => null);
    response?.body?.cancel().catch(() => {});
    return response;
  };
  const { credentials, headers } = options;
  const method = options.method === "GET" ? "GET" : "HEAD";
  document.addEventListener("securitypolicyviolation", notePolicy);
  try {
    const unfollowed = await probe({ method, headers, credentials, redirect: "manual" });
    if (unfollowed?.type === "opaqueredirect") {
      return options.redirect === "error"
        ? `was redirected, and its headers may not follow. Give the final URL. ${SIGN_IN_ADVICE}`
        : `was redirected to another origin, most likely a sign-in page. ${SIGN_IN_ADVICE}`;
    }
    const reachable = unfollowed ?? (await probe({ method: "HEAD", mode: "no-cors" }));
    await run.sleep(20);
    const elsewhere = `Open ${url.origin} in a tab and fetch from there.`;
    if (policy) return `was refused by the page's Content Security Policy (${policy}). ${elsewhere}`;
    if (reachable && url.origin !== origin) {
      const cookies = credentials === "include" ? " with cookies" : "";
      return `was refused by CORS: that server does not let ${origin} read this${cookies}. ${elsewhere}`;
    }
    if (location.protocol === "https:" && url.protocol === "http:") {
      return `failed: an https page may not ask for http addresses. ${elsewhere}`;
    }
    return "got no answer. Check the address and the network, and that no extension blocks it.";
  } finally {
    document.removeEventListener("securitypolicyviolation", notePolicy);
  }
}
