// Finding elements, in the document and in its open shadow roots.

/**
 * A missing or unusable element. Python raises it as a `TabError`.
 * @param {string} problem
 */
export function elementError(problem) {
  return Object.assign(new Error(problem), { name: "TabError" });
}

/**
 * The open shadow roots directly under `root`.
 * @param {Document | ShadowRoot} root
 * @returns {Generator<ShadowRoot>}
 */
export function* shadowRootsUnder(root) {
  for (const element of root.querySelectorAll("*")) if (element.shadowRoot) yield element.shadowRoot;
}

/**
 * What is left of `selector` inside `host`: `my-grid .row` leaves `.row` inside a `<my-grid>`.
 * @param {Element} host
 * @param {string} selector
 */
function selectorTails(host, selector) {
  if (selector.includes(",")) return [];
  return [...selector.matchAll(/(?<=[^\s>+~])\s+(?=[^\s>+~])/g)].flatMap(({ index }) => {
    const tail = selector.slice(index).trim();
    const valid = CSS.supports(`selector(${tail})`);
    return valid && host.closest(selector.slice(0, index)) ? [tail] : [];
  });
}

/**
 * @param {Document | ShadowRoot} root
 * @param {string[]} selectors
 * @returns {Element | null}
 */
function searchRoot(root, selectors) {
  const found = root.querySelector(selectors.join());
  if (found) return found;
  for (const shadow of shadowRootsUnder(root)) {
    const tails = selectors.flatMap((selector) => selectorTails(shadow.host, selector));
    const inside = searchRoot(shadow, [...new Set([...selectors, ...tails])]);
    if (inside) return inside;
  }
  return null;
}

/**
 * The first match, preferring the document's own elements to those in shadow roots.
 * @param {string | Element} selector
 */
export function findElement(selector) {
  if (typeof selector !== "string") {
    if (selector?.nodeType === Node.ELEMENT_NODE) return selector;
    throw elementError(
      `Expected a CSS selector or an element, not ${selector === null ? null : typeof selector}.`,
    );
  }
  try {
    return searchRoot(document, [selector]);
  } catch {
    throw elementError(`\`${selector}\` is not a valid CSS selector. Check its brackets and quotes.`);
  }
}

/**
 * @param {string | Element} selector
 * @param {string} [when]
 */
export function noMatchError(selector, when = "") {
  const framed = document.querySelector("iframe, frame") ? " If it is inside a frame, use --frame." : "";
  return elementError(
    `No element matches \`${selector}\`${when}. Check the selector${when ? "" : ", or wait for it with magic.waitFor"}.${framed}`,
  );
}

/** @param {string | Element} selector */
export function requireElement(selector) {
  const element = findElement(selector);
  if (!element) throw noMatchError(selector);
  return element;
}
