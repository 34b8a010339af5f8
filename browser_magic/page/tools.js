// What Python calls through `run_tool`. Each is given its run, then Python's arguments.
import { clickElement } from "./actions.js";
import { completerFor } from "./complete.js";
import { keepBlobs, keptBlob, letGo, posePage } from "./holds.js";
import { inspectPage } from "./inspect.js";
import { waitForTarget } from "./observe.js";
import { checkedRequest, checkedRequests } from "./request.js";
import { elementError, requireElement } from "./selectors.js";

/** @import {Run} from "./run.js" */

/**
 * @param {Run} _run
 * @param {string} selector
 * @param {string[] | null} names as in CSS or as in JavaScript; null for all
 */
function computedStyles(_run, selector, names) {
  const style = getComputedStyle(requireElement(selector));
  return (names ?? [...style]).map((name) => {
    const custom = name.startsWith("--");
    const property = custom ? name : name.replace(/(?<=[a-z])[A-Z]/g, "-$&").toLowerCase();
    if (names && !custom && !CSS.supports(property, "inherit")) {
      throw elementError(`There is no CSS property \`${name}\`. With no \`props\`, all of them are listed.`);
    }
    return [name, style.getPropertyValue(property)];
  });
}

/** @type {Record<string, (run: Run, ...rest: any[]) => unknown>} */
export const tools = {
  request: checkedRequest,
  requestAll: checkedRequests,
  html: (_run, selector) => requireElement(selector).outerHTML,
  computed: computedStyles,
  complete: (run, path, typed) => completerFor(run)(path, typed),
  click: (_run, selector) => clickElement(selector),
  appear: async (run, selector) => void (await waitForTarget(run, selector, { timeout: Infinity })),
  inspect: inspectPage,
  pose: posePage,
  keepBlobs,
  keptBlob: (_run, key, url) => keptBlob(key, url),
  letGo: (_run, key) => letGo(key),
};
