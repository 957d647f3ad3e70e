// One model at one batch: the layers that we take, with their times and shares, and those that we leave.

import { address, choose, curveHref, href } from "../lib/address.js";
import { loader, service } from "../lib/api.js";
import {
  badge,
  bar,
  card,
  empty,
  field,
  figures,
  heading,
  html,
  link,
  note,
  offer,
  show,
  stack,
  table,
} from "../lib/dom.js";
import { alternative, count, micros, percent, ratio, targetName } from "../lib/format.js";
import { LAYER_COLUMNS, assumptions, leftCard, shareFigure, skippedCard } from "./layers.js";

const MOST_NAMED = 8;
const OPEN_JOB_MS = 3000;
const KINDS = { job: "submitted as a job", deployment: "reported by a server", shipped: "shipped with the package" };

const [NAME, ...SHAPE] = LAYER_COLUMNS;
const named = (layer) => (layer.source ? link(curveHref(layer.key, layer.source), NAME.cell(layer)) : NAME.cell(layer));

function columns(layers, kind, isOpen) {
  const largest = Math.max(...layers.map((layer) => layer.share));
  const borrowed = (layer) => kind !== "shipped" && layer.source === "shipped" && [" ", badge("shipped")];
  const gain = ({ time_us, baseline_us }) =>
    !isOpen && baseline_us && html("span", { class: "gain" }, ratio(baseline_us / time_us));
  return [
    { ...NAME, cell: (layer) => [named(layer), borrowed(layer)] },
    ...SHAPE,
    { title: "m", number: true, cell: ({ key }) => key && count(key.m) },
    { title: "Calls", number: true, cell: ({ calls }) => calls || null },
    { title: "Tuned", number: true, cell: ({ time_us }) => (time_us ? micros(time_us) : note("not measured")) },
    { title: "Untuned", number: true, cell: ({ baseline_us }) => baseline_us && micros(baseline_us) },
    { title: "Gain", number: true, cell: gain },
    { title: "Share", number: true, cell: ({ share }) => share && percent(share) },
    { title: "", cell: ({ share }) => share && bar(share / largest, "tuned") },
  ];
}

/** Those that run on our kernels at this batch, those that the engine runs, and the kernels that are in no sum. */
function sorted({ layers, counted }) {
  const [taken, left, spare] = [[], [], []];
  for (const layer of layers.toSorted((one, other) => other.share - one.share)) {
    if (!layer.op) left.push(layer);
    // A plug-in reports every form that a step between its layers could take, with no count.
    else if (counted && (!layer.calls || layer.instead === "unfused")) spare.push(layer);
    else if (layer.instead) left.push({ ...layer, reason: `left to ${alternative(layer.instead)} at this batch size` });
    else taken.push(layer);
  }
  return { taken, left, spare };
}

/** A server reports no sizes of the layers that it keeps, so its layers are counted and not weighed. */
function takenFigure(taken, left) {
  // A linear's quantizer is reported under the linear's name.
  const total = (layers) =>
    layers.reduce((sum, { op, calls }) => sum + (op?.startsWith("quantize") ? 0 : (calls ?? 0)), 0);
  const all = total(taken) + total(left);
  return all ? [[`${count(total(taken))} of ${count(all)}`, "layers run on our kernels"]] : [];
}

function totals(model, kind, taken, left) {
  const { time_us, baseline_us, counted } = model;
  const share = kind === "deployment" ? takenFigure(taken, left) : shareFigure(model);
  const without = (reason) => [share.length > 0 && figures(...share), empty(reason)];
  if (model.is_open) return without("Its job has not ended, so there is no gain to show yet.");
  if (!time_us)
    return without(taken.length ? "No layer is measured at this batch." : "No layer runs on our kernels at this batch.");
  const missing = taken.filter((layer) => !layer.time_us);
  const names = missing.slice(0, MOST_NAMED).map((layer) => layer.name ?? layer.op);
  if (missing.length > MOST_NAMED) names.push(`${count(missing.length - MOST_NAMED)} more`);
  return [
    figures(
      [ratio(baseline_us / time_us), "gain over the untuned choice"],
      [micros(time_us), counted ? "in our kernels, each step" : "in our kernels, each layer once"],
      [micros(baseline_us), "with untuned configs"],
      ...share,
    ),
    note(
      "Both times are sums of Tilebook's own kernels on one GPU, each timed alone. This is not a gain over an engine: " +
        "communication, and whatever stays on the engine's kernels, is not in it.",
      kind === "deployment" && " Nor are the norms, gates and RoPE, since a server does not report how often they run.",
    ),
    missing.length > 0 &&
      html("p", { class: "warning" }, `Not measured, and so in no sum or share: ${names.join(", ")}.`),
  ];
}

export function modelView(kind, id) {
  let [targets, isOpen] = [[], false];
  const [title, summary, layers] = [heading(), stack(), stack()];
  const spareRows = stack();
  const about = "Other kernels, which are in no sum: fused into another, unused at this batch, or uncounted";
  const fold = html("details", { class: "card" }, html("summary", {}, about), spareRows);
  const batch = html("select", { change: () => choose({ batch: batch.value }, true) });
  const target = html("select", { change: () => choose(targets[target.selectedIndex]) });

  function draw(model) {
    ({ targets, is_open: isOpen } = model);
    const { taken, left, spare } = sorted(model);
    const job = model.job_id && link(href(`jobs/${model.job_id}`), "Its job");
    show(title, html("h2", {}, model.name), badge("shipped", KINDS[kind]), job);
    offer(batch, model.batches, count, model.batch);
    offer(target, targets.map(targetName), String, model.target ? targetName(model.target) : "");
    show(summary, assumptions(model.notes), totals(model, kind, taken, left));
    const rows = (some) => table(columns(some, kind, isOpen), some);
    show(
      layers,
      taken.length > 0 && card("Layers that we take", rows(taken)),
      (model.counted || left.length > 0) && leftCard(left, { ...NAME, cell: named }),
      skippedCard(model.skipped),
    );
    show(spareRows, spare.length > 0 && rows(spare));
    fold.hidden = !spare.length;
    element.classList.remove("outdated");
  }

  const load = loader(draw, () => element.classList.add("outdated"));
  function refresh() {
    const { batch, gpu, num_sms } = address().query;
    const version = isOpen ? Math.floor(performance.now() / OPEN_JOB_MS) : kind === "shipped" || service.results;
    return load(`v1/models/${kind}/${id}`, { batch, gpu, num_sms }, `${isOpen} ${version}`);
  }

  const element = stack(
    card(null, title, heading(field("Tokens in the batch", batch), field("GPU", target)), summary),
    layers,
    fold,
  );
  return { title: "Model", element, refresh };
}
