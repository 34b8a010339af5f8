// Cells that start with %%jseval or %%bridge are edited as JavaScript.

import { Compartment, EditorState, Prec } from "@codemirror/state";
import {
  EditorExtensionRegistry,
  IEditorExtensionRegistry,
  IEditorLanguageRegistry,
} from "@jupyterlab/codemirror";

/** @param {string} text */
const isScript = (text) => /^\s*%%(jseval|bridge)(\s|$)/.test(text.slice(0, 200));

/**
 * An editor extension that puts `javascript` over the cell's own language while the cell is a script.
 * @param {import("@codemirror/state").Extension} javascript
 * @param {string} text the cell's text at first
 */
function languageByMagic(javascript, text) {
  const slot = new Compartment();
  /** @type {never[]} */
  const none = [];
  /** @param {string} start */
  const languageOf = (start) => (isScript(start) ? javascript : none);
  return [
    Prec.highest(slot.of(languageOf(text))),
    EditorState.transactionExtender.of((change) => {
      const wanted = languageOf(change.newDoc.sliceString(0, 200));
      return wanted === slot.get(change.startState) ? null : { effects: slot.reconfigure(wanted) };
    }),
  ];
}

/** @type {import("@jupyterlab/application").JupyterFrontEndPlugin<void>} */
export const highlighting = {
  id: "browser-magic:highlighting",
  description: "Highlights %%jseval and %%bridge cells as JavaScript.",
  autoStart: true,
  requires: [IEditorExtensionRegistry, IEditorLanguageRegistry],
  /**
   * @param {IEditorExtensionRegistry} extensions
   * @param {IEditorLanguageRegistry} languages
   */
  async activate(_app, extensions, languages) {
    const javascript = (await languages.getLanguage("text/javascript"))?.support;
    if (!javascript) return;
    extensions.addExtension({
      name: "browser-magic:language",
      factory: ({ model }) =>
        EditorExtensionRegistry.createImmutableExtension(
          languageByMagic(javascript, model.sharedModel.getSource()),
        ),
    });
  },
};
