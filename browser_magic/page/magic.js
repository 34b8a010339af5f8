// The members of `magic` that reach the DOM and the network.
import { clickElement, fillElement } from "./actions.js";
import { fetchParsed } from "./fetch.js";
import { settledText, waitForTarget, watchText } from "./observe.js";

/** @import {Run} from "./run.js" */

/** @param {() => Run} currentRun the run that a call belongs to, which stops what the call starts */
export function createMagic(currentRun) {
  /** @type {(member: (run: Run, ...rest: any[]) => unknown) => Function} */
  const owned =
    (member) =>
    (/** @type {unknown[]} */ ...rest) =>
      member(currentRun(), ...rest);
  return {
    fetch: owned(fetchParsed),
    waitFor: owned(waitForTarget),
    settled: owned(settledText),
    watch: owned(watchText),
    click: clickElement,
    fill: fillElement,
  };
}
