// Keeps live cards true to the kernel. JupyterLab forgets display ids when its page is reloaded, so
// notebook/publish.py also puts each card's id, and that of its cell, in the output's metadata.

import { INotebookTracker } from "@jupyterlab/notebook";

/** @typedef {import("@jupyterlab/notebook").NotebookPanel} Panel */
/** @typedef {import("@jupyterlab/cells").ICodeCellModel} CodeCell */
/**
 * @typedef {object} Mark
 * @property {string} id
 * @property {string} [cell]
 * @property {[string, string][]} orphaned what to replace once the kernel has gone, the word "live" first
 */

// Has the kernel draw its cards again and list them. It fails where browser_magic was never loaded.
const ROLL_CALL = "__import__('sys').modules['browser_magic.notebook'].roll_call()";

/**
 * @param {{metadata: any}} output
 * @returns {Mark | undefined}
 */
const markOf = (output) => output.metadata?.browser_magic;

/** @param {Panel} panel */
const kernelOf = (panel) => panel.sessionContext.session?.kernel;

/** @param {Panel} panel */
const codeCells = (panel) =>
  /** @type {CodeCell[]} */ ([...(panel.model?.cells ?? [])].filter((cell) => cell.type === "code"));

/** @param {CodeCell[]} cells */
function* cardsIn(cells) {
  for (const { outputs } of cells) {
    for (let index = 0; index < outputs.length; index++) {
      const output = outputs.get(index);
      const mark = markOf(output);
      if (mark) yield { outputs, index, output, mark };
    }
  }
}

/**
 * Draw an update that JupyterLab has no output for.
 * @param {Panel} panel
 * @param {{data: any, metadata: any}} content
 * @param {Mark} mark
 * @param {Set<string>} adopted the cards already drawn here: if one is gone, the user has cleared it
 */
function redraw(panel, { data, metadata }, mark, adopted) {
  const cells = codeCells(panel);
  const output = { output_type: "display_data", data, metadata };
  const cards = [...cardsIn(cells)].filter((card) => card.mark.id === mark.id);
  for (const { outputs, index } of cards) outputs.set(index, output);

  // If the notebook was not saved after the cell ran, it has the card of an earlier run, or none.
  const cell = cells.find(({ id }) => id === mark.cell);
  const isLive = data["text/plain"].startsWith(mark.orphaned[0][0]);
  if (cell && isLive && !cards.length && !adopted.has(mark.id)) {
    const earlier = [...cardsIn([cell])].find((card) => !adopted.has(card.mark.id));
    if (earlier) cell.outputs.set(earlier.index, output);
    else cell.outputs.add(output);
  }
  adopted.add(mark.id);
}

/**
 * Bring every card up to date, and take "live" off those that the kernel does not know.
 * @param {Panel} panel
 */
async function callRoll(panel) {
  const kernel = kernelOf(panel);
  const asked = new Set([...cardsIn(codeCells(panel))].map((card) => card.mark.id));
  if (!kernel || !asked.size) return;
  const request = { code: "", silent: true, stop_on_error: false, user_expressions: { ids: ROLL_CALL } };
  const { content } = await kernel.requestExecute(request).done;
  if (content.status !== "ok") return;
  const known = /** @type {any} */ (content.user_expressions).ids?.data?.["application/json"] ?? [];
  for (const { outputs, index, output, mark } of cardsIn(codeCells(panel))) {
    if (!asked.has(mark.id) || known.includes(mark.id)) continue;
    const { data, metadata } = /** @type {any} */ (output.toJSON());
    const before = data["text/plain"];
    for (const [type, text] of Object.entries(data)) {
      data[type] = mark.orphaned.reduce((sofar, [live, not]) => sofar.replaceAll(live, not), String(text));
    }
    if (data["text/plain"] !== before) outputs.set(index, { output_type: "display_data", data, metadata });
  }
}

/** @param {Panel} panel */
async function follow(panel) {
  const { sessionContext } = panel;
  /** Cards whose updates JupyterLab draws by itself. */
  const native = new Set();
  const adopted = new Set();
  await panel.context.ready;
  sessionContext.iopubMessage.connect((_, { header, parent_header, content }) => {
    const update = /** @type {any} */ (content);
    const mark = markOf(update);
    if (!mark) return;
    if (header.msg_type === "display_data") {
      if (/** @type {any} */ (parent_header).session === kernelOf(panel)?.clientId) native.add(mark.id);
    } else if (!native.has(mark.id)) {
      redraw(panel, update, mark, adopted);
    }
  });
  // A restart cancels the request, and the connection that follows makes another.
  const check = () => callRoll(panel).catch(() => {});
  sessionContext.connectionStatusChanged.connect((_, status) => status === "connected" && check());
  await sessionContext.ready;
  await check();
}

/** @type {import("@jupyterlab/application").JupyterFrontEndPlugin<void>} */
export const liveCards = {
  id: "browser-magic:live-cards",
  description: "Keeps the live output of bridges and watches going after the page is reloaded.",
  autoStart: true,
  requires: [INotebookTracker],
  /** @param {INotebookTracker} notebooks */
  activate(_app, notebooks) {
    notebooks.forEach(follow);
    notebooks.widgetAdded.connect((_, panel) => follow(panel));
  },
};
