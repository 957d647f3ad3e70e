// One weight shape: its plot, and the result that is chosen on it. The address holds both, so it can be shared.

import { latestOnly } from "./api.js";
import { showCandidates } from "./candidates.js";
import { byId, html, show } from "./dom.js";
import { count, sizes, target } from "./format.js";
import { KEY } from "./key.js";
import { drawPlot } from "./plot.js";

const fetchCurve = latestOnly();
let curve = null;
let chosen = null;

/** The fields that name a weight shape, as query parameters. */
export const shapeOf = (fields) =>
  Object.fromEntries(KEY.filter((name) => name !== "m" && fields[name]).map((name) => [name, String(fields[name])]));

export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function goTo(fields, m = address().m) {
  history.replaceState(null, "", `#${new URLSearchParams({ ...shapeOf(fields), ...(m && { m }) })}`);
}

function notes() {
  const { peaks, points } = curve;
  const rate = peaks?.tflops ? ` and the operations at ${count(peaks.tflops)} TFLOP/s, whichever takes longer` : "";
  return [
    peaks
      ? `The floor is the bytes at ${peaks.tb_per_s.toFixed(1)} TB/s${rate}.`
      : "This GPU has no measured peaks, or the service lacks this op's code, so there is no floor.",
    curve.includes_quantizer && "Both timed lines include the quantiser in front of the GEMM. The floor does not.",
    points.some((point) => point.stale) && "Hollow points were timed with another revision of the kernel.",
  ]
    .filter(Boolean)
    .join(" ");
}

function choose(point) {
  chosen = point;
  goTo(curve, point.m);
  byId("m").value = point.m;
  drawPlot(byId("plot"), curve, point, choose);
  return showCandidates(shapeOf(curve), point, curve.baseline);
}

export function showNoCurve(reason) {
  curve = null;
  byId("shape").hidden = true;
  byId("no-shape").hidden = false;
  show(byId("no-shape"), reason);
}

/** Shows the shape that the address names. */
export async function showCurve() {
  try {
    const reply = await fetchCurve("v1/curve", shapeOf(address()));
    if (!reply) return;
    curve = reply;
  } catch (error) {
    showNoCurve(error.message);
    throw error;
  }
  if (!curve.points.length) return showNoCurve("This shape has no results.");
  byId("no-shape").hidden = true;
  byId("shape").hidden = false;
  show(byId("shape-title"), `${curve.op} ${sizes(curve)}`);
  show(byId("shape-target"), target(curve));
  show(
    byId("legend"),
    html("li", { class: "tuned" }, "tuned"),
    html("li", { class: "baseline" }, curve.baseline),
    curve.peaks && html("li", { class: "floor" }, "hardware floor"),
  );
  show(byId("plot-notes"), notes());
  show(
    byId("m"),
    curve.points.map((point) => html("option", { value: point.m }, count(point.m))),
  );
  const m = Number(address().m) || 0;
  await choose(curve.points.find((point) => point.m >= m) ?? curve.points.at(-1));
}

byId("m").addEventListener("change", (event) => choose(curve.points[event.target.selectedIndex]));

byId("plot").addEventListener("keydown", (event) => {
  const next = curve.points[curve.points.indexOf(chosen) + { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
  if (next) choose(next);
});

new ResizeObserver(() => curve && chosen && drawPlot(byId("plot"), curve, chosen, choose)).observe(byId("plot"));
