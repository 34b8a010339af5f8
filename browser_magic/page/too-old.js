// The oldest browsers that have everything the page's code needs.

/** What to tell the user of an older one, or "". `AbortSignal.any` was the last to arrive in each. */
export function whyTooOld() {
  if ("any" in AbortSignal) return "";
  return "This browser is too old. Update it: the oldest that work are Chrome 116 and Firefox 124.";
}
