// The parts of a table of layers that a plan, a job and a model's page share.

import { card, html, note, table } from "../lib/dom.js";
import { sizes } from "../lib/format.js";
import { inPageWords } from "../lib/words.js";

const NAME = { title: "Layer", cell: (layer) => layer.name ?? layer.op };
const SIZES = { title: "n × k", cell: (layer) => [sizes(layer), layer.variant && note(layer.variant.replaceAll(",", ", "))] };
const REASON = { title: "Reason", cell: (layer) => layer.reason };

export const LAYER_COLUMNS = [NAME, { title: "Op", cell: (layer) => layer.op }, SIZES];

export const assumptions = (notes) => notes.map((text) => html("p", { class: "warning" }, inPageWords(text)));

/** None if no plan has worked it out. */
export const shareFigure = ({ share }) =>
  share === null ? [] : [[`${Math.round(100 * share)}%`, "of the weight bytes are in layers that we take"]];

export function leftCard(layers) {
  const left = layers.filter((layer) => !layer.op);
  const columns = [NAME, SIZES, { title: "Format", cell: (layer) => layer.format }, REASON];
  return left.length > 0 && card("Left on the engine's kernels", table(columns, left));
}

export const skippedCard = (layers) =>
  layers.length > 0 && card("Skipped as misaligned", table([NAME, REASON], layers));
