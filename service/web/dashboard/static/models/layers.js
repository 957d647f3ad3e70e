// The parts of a table of layers that a plan, a job and a model's page share.

import { card, html, note, table } from "../lib/dom.js";
import { sizes, variant } from "../lib/format.js";
import { inPageWords } from "../lib/words.js";

const NEVER_TAKEN =
  "The engine runs everything that is not listed as taken. That always includes prefill attention, MLA, " +
  "linear attention, Mamba's scan, embeddings, sampling and communication.";

function shape(layer) {
  if (layer.op === "decode_attention") return `${layer.n} heads of ${layer.k}`;
  return sizes(layer).replace(/groups$/, "experts");
}

const NAME = { title: "Layer", cell: (layer) => layer.name ?? layer.op };
const SIZES = { title: "Shape", cell: (layer) => [shape(layer), variant(layer) && note(variant(layer))] };
const FORMAT = { title: "Format", cell: (layer) => layer.format };
const REASON = { title: "Reason", cell: (layer) => layer.reason };

export const LAYER_COLUMNS = [NAME, { title: "Op", cell: (layer) => layer.op }, SIZES];

export const assumptions = (notes) => notes.map((text) => html("p", { class: "warning" }, inPageWords(text)));

/** None if no plan has worked it out. */
export const shareFigure = ({ share }) =>
  share === null ? [] : [[`${Math.round(100 * share)}%`, "of the weight bytes can run on our kernels"]];

/** A server reports no size or format of the layers that it keeps. */
export function leftCard(left, name = NAME) {
  const has = (field) => left.some((layer) => layer[field]);
  const columns = [name, has("n") && SIZES, has("format") && FORMAT, REASON].filter(Boolean);
  return card("Left on the engine's kernels", left.length > 0 && table(columns, left), note(NEVER_TAKEN));
}

export const skippedCard = (layers) =>
  layers.length > 0 && card("Skipped as misaligned", table([NAME, REASON], layers));
