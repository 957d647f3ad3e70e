// The weight shapes that have results, this site's or the shipped ones, beside the curve of the chosen one.

import { address, choose, href, shapeOf } from "../lib/address.js";
import { loader, service } from "../lib/api.js";
import { html, note, offer, show } from "../lib/dom.js";
import { count, gpuName, plural, ratio, shapeName, target } from "../lib/format.js";
import { curvePanel } from "./curve.js";

const TYPING_MS = 150;
// Listing shapes walks the whole book, in the process that answers lookups.
const RELIST_MS = 4000;
const SOURCES = { site: "This site's results", shipped: "Shipped results" };

const identity = (fields) => JSON.stringify(shapeOf(fields));

function row(shape, { source, on, search }) {
  return html(
    "a",
    { href: href("results", { source, on, search, ...shapeOf(shape) }), "data-shape": identity(shape), tabindex: -1 },
    html("b", {}, shapeName(shape)),
    html("span", { class: "gain", title: "The mean gain over the untuned choice" }, shape.gain && ratio(shape.gain)),
    html("span", { class: "note wide" }, target(shape)),
  );
}

/** The list is one stop for the Tab key, however long it is. The arrow keys move within it. */
function walk(event) {
  const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

export function resultsView() {
  let typing;
  let first = null;
  let listed = { at: -Infinity };
  const curve = curvePanel();
  const pick = () => (location.hash = href("results", { source: source.value, on: gpu.value, search: search.value }));
  const source = html("select", { "aria-label": "Source", change: pick });
  const gpu = html("select", { "aria-label": "GPU", change: pick });
  const search = html("input", {
    type: "search",
    maxlength: 200,
    placeholder: "Filter, such as 2112x7168 or norm",
    "aria-label": "Filter the shapes",
    input() {
      clearTimeout(typing);
      typing = setTimeout(() => search.isConnected && choose({ search: search.value }, true), TYPING_MS);
    },
  });
  const list = html("div", { id: "shape-list", keydown: walk, click: ({ detail }) => detail || curve.focus() });
  const total = note();
  let chosen = {};

  const loadShapes = loader(({ shapes, gpus, total: all }) => {
    first = shapes[0];
    offer(gpu, ["", ...gpus], (name) => gpuName(name) || "All GPUs", chosen.on ?? "");
    list.replaceChildren(...shapes.map((shape) => row(shape, chosen)));
    show(
      total,
      shapes.length < all ? `${count(shapes.length)} of ${count(all)}: filter for others` : plural(all, "shape"),
    );
  });

  function mark(shape) {
    const rows = [...list.children];
    const current = rows.find((each) => each.dataset.shape === identity(shape ?? {}));
    for (const each of rows) {
      each.setAttribute("aria-current", each === current);
      each.tabIndex = each === (current ?? rows[0]) ? 0 : -1;
    }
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
    const shape = query.n ? query : await listing.then(() => first);
    const current = () => hash === location.hash; // a slow list may come after another choice
    if (!current()) return listing;
    mark(shape);
    await Promise.all([listing.then(() => current() && mark(shape)), curve.show(shape, chosen.source, version)]);
  }

  const aside = html("aside", {}, html("div", { class: "pair" }, source, gpu), search, list, total);
  return {
    title: "Results",
    element: html("section", { id: "results", class: "card" }, aside, curve.element),
    refresh,
  };
}
