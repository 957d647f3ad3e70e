// One weight shape: its plot, and the result that is chosen on it.

import { address, choose, shapeOf } from "../lib/address.js";
import { loader } from "../lib/api.js";
import { badge, empty, heading, html, note, offer, show } from "../lib/dom.js";
import { alternative, count, micros, ratio, shapeName, target } from "../lib/format.js";
import { candidatesPanel } from "./candidates.js";
import { drawPlot } from "./plot.js";

function notes({ peaks, points, includes_quantizer }) {
  const rate = peaks?.tflops ? ` or the operations at ${count(peaks.tflops)} TFLOP/s, whichever takes longer` : "";
  return [
    peaks
      ? `The floor is the bytes that must pass DRAM at the data sheet's ${peaks.tb_per_s} TB/s${rate}.`
      : "This GPU's data sheet is not listed, or the service lacks this op's code, so there is no floor.",
    includes_quantizer && "Both timed lines include the quantizer in front of the GEMM. The floor does not.",
    points.some((point) => point.config.instead) && "At the shaded values of m, a faster kernel runs in place of ours.",
    points.some((point) => point.stale) && "Hollow points were timed with another revision of the kernel.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** It is the legend too. */
function readout({ m, config, time_us, baseline_us, floor_us }, baselineName) {
  const gain = baseline_us && ratio(baseline_us / time_us);
  return [
    html("li", {}, html("b", {}, `m = ${count(m)}`)),
    html("li", { class: "tuned" }, `tuned ${micros(time_us)}`),
    baseline_us && html("li", { class: "baseline" }, `${baselineName} ${micros(baseline_us)} (${gain})`),
    config.instead ? html("li", { class: "instead" }, `left to ${alternative(config.instead)}`) : null,
    floor_us ? html("li", { class: "floor" }, `floor ${micros(floor_us)}`) : null,
  ];
}

export function curvePanel() {
  let curve = null;
  let source = null;
  let chosen = null;
  let isWanted = false;
  const candidates = candidatesPanel();
  const pick = (point) => point && choose({ source, ...shapeOf(curve), m: point.m }, true);
  const step = ({ key }) =>
    curve && pick(curve.points[curve.points.indexOf(chosen) + { ArrowLeft: -1, ArrowRight: 1 }[key]]);
  const title = heading();
  const values = html("ul", { id: "readout", "aria-live": "polite" });
  const label = "Time against m. The arrow keys choose a result.";
  const plot = html("div", { id: "plot", tabindex: 0, role: "group", "aria-label": label, keydown: step });
  const remarks = note();
  const m = html("select", { id: "m", "aria-label": "m", change: () => pick(curve.points[m.selectedIndex]) });
  const result = html("div", { class: "stack" }, html("h3", {}, "The result at m = ", m), candidates.element);
  const redraw = () =>
    curve &&
    plot.clientHeight &&
    drawPlot(plot, curve, chosen, pick, (at) => show(values, readout(at, curve.baseline)));
  new ResizeObserver(redraw).observe(plot);

  function showNone(reason) {
    curve = chosen = null;
    for (const each of [title, values, remarks]) show(each);
    show(plot, empty(reason));
    result.hidden = true;
    candidates.clear();
  }

  function take(reply) {
    if (!isWanted) return; // a filter has hidden the shape since it was asked for
    if (!reply.points.length) return showNone("This shape has no results here.");
    curve = reply;
    const shipped = source === "shipped" && badge("shipped", "shipped with the package");
    show(title, html("h2", {}, shapeName(curve)), shipped, note(target(curve)));
    show(remarks, notes(curve));
    result.hidden = false;
    showPoint();
  }

  function showPoint() {
    const wanted = Number(address().query.m) || 0;
    const point = curve.points.find((each) => each.m >= wanted) ?? curve.points.at(-1);
    if (point === chosen) return;
    chosen = point;
    const all = curve.points.map((each) => each.m);
    offer(m, all, count, point.m);
    redraw();
  }

  const load = loader(take, () => showNone("Loading…"));
  let none = 0;

  async function showShape(shape, from, version) {
    [source, isWanted] = [from, Boolean(shape)];
    if (!shape) {
      none++; // so that the last shape is asked for again
      return showNone("No shape matches. A job adds this site's results, and the shipped ones need none.");
    }
    await load("v1/curve", { source, ...shapeOf(shape) }, `${version} ${none}`);
    if (!curve) return;
    showPoint();
    await candidates.show(curve, chosen, source);
  }

  const element = html("div", { id: "shape", class: "stack" }, title, values, plot, remarks, result);
  return { element, show: showShape, focus: () => plot.focus() };
}
