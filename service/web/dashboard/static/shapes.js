// The list of weight shapes that have results.

import { latestOnly } from "./api.js";
import { address, goTo, shapeOf, showCurve, showNoCurve } from "./curve.js";
import { byId, html, show } from "./dom.js";
import { count, plural, ratio, sizes, target } from "./format.js";

const TYPING_MS = 150;
const fetchShapes = latestOnly();
let shapes = [];

const identity = (fields) => JSON.stringify(shapeOf(fields));

function row(shape, severalGpus) {
  return html(
    "button",
    { type: "button", "data-shape": identity(shape) },
    html("span", {}, html("b", {}, sizes(shape)), ` ${shape.op}`),
    html("span", { class: "gain", title: "The mean gain over the untuned choice" }, shape.gain && ratio(shape.gain)),
    html("span", { class: "note wide" }, target(shape, severalGpus)),
  );
}

function markCurrent() {
  for (const button of byId("shape-list").children) {
    button.setAttribute("aria-current", button.dataset.shape === identity(address()));
  }
}

let listed = "";

async function showList() {
  const reply = await fetchShapes("v1/shapes", { search: byId("shape-search").value });
  if (!reply) return;
  shapes = reply.shapes;
  if (listed !== (listed = JSON.stringify(shapes))) {
    const severalGpus = new Set(shapes.map((shape) => shape.gpu)).size > 1;
    byId("shape-list").replaceChildren(...shapes.map((shape) => row(shape, severalGpus)));
  }
  const all = plural(reply.total, "shape");
  show(
    byId("shape-count"),
    shapes.length < reply.total ? `${count(shapes.length)} of ${all}: filter to see others` : all,
  );
  markCurrent();
}

export async function showShapes() {
  await showList();
  if (!address().n && shapes.length) goTo(shapes[0]);
  markCurrent();
  if (address().n) await showCurve();
  else showNoCurve("Nothing has been tuned yet. Submit a model below.");
}

function follow() {
  markCurrent();
  showCurve().catch(console.warn); // the plot's place shows the reason
}

byId("shape-list").addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  goTo(JSON.parse(button.dataset.shape));
  follow();
});

window.addEventListener("hashchange", follow);

let typing;
byId("shape-search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => showList().catch((error) => show(byId("shape-count"), error.message)), TYPING_MS);
});
