// The candidates behind one result, and why the winner won.

import { shapeOf } from "../lib/address.js";
import { loader } from "../lib/api.js";
import { badge, bar, html, note, show, table } from "../lib/dom.js";
import { alternative, micros, moment, percent, plural, ratio } from "../lib/format.js";

const isAlternative = ({ config }) => config.instead && Object.keys(config).length === 1;

function whoRuns(candidates, { config, time_us }) {
  const other = candidates.find((candidate) => candidate.time_us && isAlternative(candidate));
  if (config.instead) {
    const times = other ? `: ${micros(other.time_us)} against our ${micros(time_us)}` : "";
    return html("p", { class: "warning" }, `The call is left to ${alternative(config.instead)}${times}.`);
  }
  return other && html("p", {}, `${ratio(other.time_us / time_us)} as fast as ${alternative(other.config.instead)}.`);
}

function verdict(candidates, baselineName) {
  const timed = candidates.filter((candidate) => candidate.time_us && !isAlternative(candidate));
  const winner = timed.find((candidate) => candidate.chosen);
  if (!winner) return "This result came from a book, which keeps the winner alone.";
  const rival = timed.find((candidate) => candidate !== winner);
  const baseline = timed.find((candidate) => candidate.baseline);
  let reason = "The only config of ours that was timed.";
  if (rival && rival.time_us >= winner.time_us) {
    reason = `The fastest of ${plural(timed.length, "candidate")}: the next takes ${percent(rival.time_us / winner.time_us - 1)} longer.`;
  } else if (rival) {
    reason = `${percent(winner.time_us / rival.time_us - 1)} behind the fastest: kept because it was in use, or so that fewer kernels are loaded.`;
  }
  if (!baseline || baseline === winner) return reason;
  return `${reason} ${ratio(baseline.time_us / winner.time_us)} as fast as the ${baselineName}.`;
}

const kindOf = (candidate) => (candidate.chosen ? "tuned" : candidate.baseline ? "baseline" : "");

function columns(candidates, baselineName) {
  const slowest = Math.max(...candidates.map((candidate) => candidate.time_us ?? 0));
  // Fields that follow from the others would only widen the table.
  const fields = new Set(candidates.flatMap((candidate) => Object.keys(candidate.config)));
  for (const derived of ["smem_bytes", "multicast", "instead"]) fields.delete(derived);
  return [
    ...[...fields].map((field) => ({ title: field, cell: ({ config }) => String(config[field] ?? "") })),
    { title: "Time", number: true, cell: ({ time_us }) => time_us && micros(time_us) },
    { title: "±", number: true, cell: ({ spread_us }) => spread_us?.toFixed(2) },
    {
      title: "",
      cell: (each) =>
        each.time_us ? bar(each.time_us / slowest, kindOf(each)) : html("span", { class: "error" }, each.reason),
    },
    {
      title: "",
      cell: (each) => [
        each.chosen && badge("tuned", "chosen"),
        isAlternative(each) && badge("baseline", alternative(each.config.instead)),
        each.baseline && badge("baseline", baselineName),
        each.outcome !== "timed" && badge("failed", each.outcome.replace("_", " ")),
      ],
    },
  ];
}

/** A book keeps a result's config and times, but not its rivals. */
function alone({ config, time_us }) {
  return table(columns([{ config, time_us }]), [{ config, time_us, outcome: "timed", chosen: true }]);
}

export function candidatesPanel() {
  const element = html("div", { id: "candidates", class: "stack" });
  let shown = {};

  function draw({ candidates, created_at, compiler, driver }) {
    const { point, baseline, source } = shown;
    if (source !== "site") return;
    const facts = [`Stored ${moment(created_at)}`, `revision ${point.revision}`, compiler, driver];
    show(
      element,
      whoRuns(candidates, point),
      html("p", {}, verdict(candidates, baseline)),
      candidates.length
        ? table(columns(candidates, baseline), candidates, (each) => each.chosen && "chosen")
        : alone(point),
      note([...new Set(facts)].filter(Boolean).join(" · ")),
    );
  }

  const load = loader(draw, () => show(element, note("Loading…")));
  let draws = 0;

  async function showResult(curve, point, source) {
    if (point !== shown.point) draws++;
    shown = { point, baseline: curve.baseline, source };
    if (source === "site")
      return load("v1/candidates", { ...shapeOf(curve), m: point.m, revision: point.revision }, draws);
    const about = note(`A shipped book keeps the winner alone · revision ${point.revision}`);
    show(element, whoRuns([], point), alone(point), about);
  }

  return { element, show: showResult, clear: () => show(element, note("Loading…")) };
}
