// Time against m. Both axes are logarithmic, since both span three decades.

import { svg } from "../lib/dom.js";
import { count } from "../lib/format.js";

const MARGIN = { left: 52, right: 16, top: 22, bottom: 36 };
const FIELDS = { floor: "floor_us", baseline: "baseline_us", tuned: "time_us" };

function logScale(low, high, from, to) {
  return (value) => from + ((to - from) * Math.log(value / low)) / Math.log(high / low);
}

/** The values `step * base ** power` in a range, thinned to about `most`. */
function ticks(low, high, base, steps, most) {
  const values = [];
  for (let power = Math.floor(Math.log(low) / Math.log(base)); base ** power <= high; power++) {
    values.push(...steps.map((step) => step * base ** power).filter((value) => value >= low && value <= high));
  }
  if (values.length > most && steps.length > 1) return ticks(low, high, base, [1], most);
  return values.filter((_, index) => index % Math.ceil(values.length / most) === 0);
}

function axes(points, width, height) {
  const times = points.flatMap((point) => [point.time_us, point.baseline_us]).filter(Boolean);
  // A tiny problem's floor is nanoseconds, far below any launch. To show all of it would flatten the other lines.
  const lowest = Math.min(...times) / 5;
  times.push(...points.filter((point) => point.floor_us).map((point) => Math.max(point.floor_us, lowest)));
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  // The padding also gives a lone result a range, with a tick in it.
  const padding = points.length > 1 ? 1.15 : 2;
  const [firstM, lastM] = [points[0].m / padding, points.at(-1).m * padding];
  const [fastest, slowest] = [Math.min(...times) / 1.6, Math.max(...times) * 1.6];
  const x = logScale(firstM, lastM, MARGIN.left, right);
  const y = logScale(fastest, slowest, bottom, MARGIN.top);
  const powers = ticks(Math.max(firstM, 1), lastM, 2, [1], Math.max(2, width / 64));
  const marks = [
    ...(powers.length ? powers : [points[0].m]).flatMap((m) => [
      svg("line", { class: "rule", x1: x(m), x2: x(m), y1: MARGIN.top, y2: bottom }),
      svg("text", { x: x(m), y: bottom + 16, "text-anchor": "middle" }, count(m)),
    ]),
    ...ticks(fastest, slowest, 10, [1, 2, 5], 10).flatMap((time) => [
      svg("line", { class: "rule", x1: MARGIN.left, x2: right, y1: y(time), y2: y(time) }),
      svg("text", { x: MARGIN.left - 8, y: y(time) + 4, "text-anchor": "end" }, count(time)),
    ]),
    svg("text", { x: (MARGIN.left + right) / 2, y: height - 3, "text-anchor": "middle" }, "m"),
    svg("text", { x: MARGIN.left - 8, y: 12, "text-anchor": "end" }, "µs"),
  ];
  return { x, y, bottom, marks };
}

/** Draws a curve's points, which are in order of m. A click calls `choose` with the nearest one, and a move `read`. */
export function drawPlot(frame, curve, chosen, choose, read) {
  const { points } = curve;
  const { x, y, bottom, marks } = axes(points, frame.clientWidth, frame.clientHeight);
  const path = (some, field) => some.map((point) => `${x(point.m)},${y(point[field])}`).join(" ");

  const compared = points.filter((point) => point.baseline_us);
  const saved = `${path(compared, "baseline_us")} ${path(compared.toReversed(), "time_us")}`;
  const lines = [svg("polygon", { class: "saved", points: saved })];
  // Each band reaches halfway to the next points.
  const edge = (index, step) => (x(points[index].m) + x((points[index + step] ?? points[index]).m)) / 2 + step / 2;
  points.forEach((point, index) => {
    const [left, width] = [edge(index, -1), edge(index, 1) - edge(index, -1)];
    const band = { class: "instead", x: left, width, y: MARGIN.top, height: bottom - MARGIN.top };
    if (point.config.instead) lines.unshift(svg("rect", band));
  });
  for (const [name, field] of Object.entries(FIELDS)) {
    const known = points.filter((point) => point[field]);
    if (known.length) lines.push(svg("polyline", { class: name, points: path(known, field) }));
    for (const point of name === "floor" && known.length > 1 ? [] : known) {
      const r = point === chosen ? 4.5 : 2.2;
      lines.push(
        svg("circle", { class: point.stale ? `${name} stale` : name, cx: x(point.m), cy: y(point[field]), r }),
      );
    }
  }

  const cursor = svg("line", { class: "cursor", y1: MARGIN.top, y2: bottom });
  function pointAt(point) {
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(point.m));
    read(point);
  }
  function nearest(event) {
    const distance = (point) => Math.abs(x(point.m) - (event.clientX - frame.getBoundingClientRect().left));
    return points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
  }
  const events = {
    pointermove: (event) => pointAt(nearest(event)),
    pointerleave: () => pointAt(chosen),
    click: (event) => choose(nearest(event)),
  };
  pointAt(chosen);
  // The inner frame cuts off a floor that leaves the plot.
  frame.replaceChildren(svg("svg", events, marks, cursor, svg("svg", { height: bottom }, lines)));
}
