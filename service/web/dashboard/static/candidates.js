// The candidates behind one result, and why the winner won.

import { latestOnly } from "./api.js";
import { badge, byId, html, show, table } from "./dom.js";
import { micros, moment, percent, plural, ratio } from "./format.js";

const fetchResult = latestOnly();

function verdict(candidates, baselineName) {
  const timed = candidates.filter((candidate) => candidate.time_us);
  const winner = timed.find((candidate) => candidate.chosen);
  if (!winner) return "This result came without the times of its candidates.";
  const rival = timed.find((candidate) => candidate !== winner);
  const baseline = timed.find((candidate) => candidate.baseline);
  let reason = "The only candidate that was timed.";
  if (rival && rival.time_us >= winner.time_us) {
    reason = `The fastest of ${plural(timed.length, "candidate")}: the next takes ${percent(rival.time_us / winner.time_us - 1)} longer.`;
  } else if (rival) {
    reason = `${percent(winner.time_us / rival.time_us - 1)} behind the fastest: kept because it was in use, or so that fewer kernels are loaded.`;
  }
  if (!baseline || baseline === winner) return reason;
  return `${reason} ${ratio(baseline.time_us / winner.time_us)} as fast as the ${baselineName}.`;
}

function bar(candidate, slowest) {
  const fill = html("div", { class: candidate.chosen ? "tuned" : candidate.baseline ? "baseline" : "" });
  fill.style.width = percent(candidate.time_us / slowest);
  return html("div", { class: "bar" }, fill);
}

function columns(candidates, baselineName) {
  const slowest = Math.max(...candidates.map((candidate) => candidate.time_us ?? 0));
  // Fields that follow from the others would only widen the table.
  const fields = new Set(candidates.flatMap((candidate) => Object.keys(candidate.config)));
  for (const derived of ["smem_bytes", "multicast"]) fields.delete(derived);
  return [
    ...[...fields].map((field) => ({ title: field, cell: ({ config }) => String(config[field] ?? "") })),
    { title: "Time", number: true, cell: ({ time_us }) => time_us && micros(time_us) },
    { title: "±", number: true, cell: ({ spread_us }) => spread_us?.toFixed(2) },
    { title: "", cell: (each) => (each.time_us ? bar(each, slowest) : html("span", { class: "error" }, each.reason)) },
    {
      title: "",
      cell: (each) => [
        each.chosen && badge("tuned", "chosen"),
        each.baseline && badge("baseline", baselineName),
        each.outcome !== "timed" && badge("failed", each.outcome.replace("_", " ")),
      ],
    },
  ];
}

export async function showCandidates(shape, point, baselineName) {
  let result;
  try {
    result = await fetchResult("v1/candidates", { ...shape, m: point.m, revision: point.revision });
  } catch (error) {
    show(byId("verdict"), html("span", { class: "error" }, error.message));
    for (const id of ["candidates", "provenance"]) show(byId(id));
    return;
  }
  if (!result) return;
  const { candidates } = result;
  show(byId("verdict"), verdict(candidates, baselineName));
  show(
    byId("candidates"),
    candidates.length > 0 &&
      table(columns(candidates, baselineName), candidates, (each) => (each.chosen ? "chosen" : "")),
  );
  const facts = [`Stored ${moment(result.created_at)}`, `revision ${point.revision}`, result.compiler, result.driver];
  show(byId("provenance"), facts.filter(Boolean).join(" · "));
}
