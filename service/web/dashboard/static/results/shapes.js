// The weight shapes that have results, this site's or the shipped ones, beside the curve of the chosen one.

import { address, choose, goTo, href, shapeOf } from "../lib/address.js";
import { loader, service } from "../lib/api.js";
import { html, note, offer, show } from "../lib/dom.js";
import { count, gpuName, plural, ratio, shapeName, target } from "../lib/format.js";
import { curvePanel } from "./curve.js";

const TYPING_MS = 150;
// Listing shapes walks the whole book, in the process that answers lookups.
const RELIST_MS = 4000;
const SOURCES = { site: "This site's results", shipped: "Shipped results" };

function row(shape) {
  return html(
    "a",
    { tabindex: -1 },
    html("b", {}, shapeName(shape)),
    html("span", { class: "gain", title: "The mean gain over the untuned choice" }, shape.gain && ratio(shape.gain)),
    html("span", { class: "note wide" }, [target(shape), ...shape.layers].join(" · ")),
  );
}

/** An address may leave out the fields that are at their defaults. */
const fits = (shape, query) => Object.entries(shapeOf(query)).every(([name, value]) => String(shape[name]) === value);

/** The list is one stop for the Tab key, however long it is. The arrow keys move within it. */
function walk(event) {
  const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

export function resultsView() {
  let typing;
  let [shapes, current] = [[], null];
  let listed = { at: -Infinity };
  const curve = curvePanel();
  function pick() {
    const shape = shapeOf(current ?? {});
    // On another type it is the same shape with all of that type's SMs, unless it has a cap.
    if (current && gpu.value && gpu.value !== shape.gpu) {
      const isCapped = shapes.some((each) => each.gpu === shape.gpu && each.num_sms > Number(shape.num_sms));
      Object.assign(shape, { gpu: gpu.value, num_sms: isCapped ? shape.num_sms : null });
    }
    goTo("results", { source: source.value, on: gpu.value, search: search.value, ...shape, m: chosen.m });
  }
  const source = html("select", { "aria-label": "Source", change: pick });
  const gpu = html("select", { "aria-label": "GPU", change: pick });
  const search = html("input", {
    type: "search",
    maxlength: 200,
    placeholder: "Filter, such as 2112x7168 or o_proj",
    "aria-label": "Filter the shapes",
    input() {
      clearTimeout(typing);
      typing = setTimeout(() => search.isConnected && choose({ search: search.value }, true), TYPING_MS);
    },
  });
  const list = html("div", { id: "shape-list", keydown: walk, click: ({ detail }) => detail || curve.focus() });
  const total = note();
  let chosen = {};

  const loadShapes = loader((reply) => {
    ({ shapes } = reply);
    const gpus = new Set(["", ...reply.gpus, reply.gpu ?? ""]);
    offer(gpu, [...gpus], (name) => gpuName(name) || "All GPUs", reply.gpu ?? "");
    const focused = list.contains(document.activeElement);
    list.replaceChildren(...shapes.map(row));
    mark();
    if (focused) list.querySelector("[tabindex='0']")?.focus({ preventScroll: true });
    const some = `${count(shapes.length)} of ${count(reply.total)}: filter for others`;
    show(total, shapes.length < reply.total ? some : plural(reply.total, "shape"));
  });

  function mark() {
    const { source, on, search, m } = chosen;
    const at = current ? shapes.findIndex((shape) => fits(shape, current)) : -1;
    [...list.children].forEach((each, index) => {
      each.href = href("results", { source, on, search, ...shapeOf(shapes[index]), m });
      each.setAttribute("aria-current", index === at);
      each.tabIndex = index === Math.max(at, 0) ? 0 : -1;
    });
  }

  async function refresh() {
    const [{ query }, { hash }] = [address(), location];
    chosen = { ...query, source: query.source ?? (service.results ? "site" : "shipped") };
    offer(source, Object.keys(SOURCES), (name) => SOURCES[name], chosen.source);
    if (document.activeElement !== search) search.value = query.search ?? "";
    const inUse = list.matches(":hover, :has(:focus-visible)");
    if (!inUse && performance.now() - listed.at > RELIST_MS)
      listed = { at: performance.now(), results: service.results };
    const version = chosen.source === "site" ? listed.results : null;
    const listing = loadShapes("v1/shapes", { source: chosen.source, gpu: query.on, search: query.search }, version);
    // The address keeps its shape while a filter hides that, so that clearing the filter brings it back.
    const isListed = () => query.n && shapes.some((shape) => fits(shape, query));
    const shape = query.n && !query.search ? query : await listing.then(() => (isListed() ? query : shapes[0]));
    if (hash !== location.hash) return listing; // a slow list may come after another choice
    current = shape;
    mark();
    await Promise.all([listing, curve.show(shape, chosen.source, version)]);
  }

  const aside = html("aside", {}, html("div", { class: "pair" }, source, gpu), search, list, total);
  return {
    title: "Results",
    element: html("section", { id: "results", class: "card" }, aside, curve.element),
    refresh,
  };
}
