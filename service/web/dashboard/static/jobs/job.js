// One job: how far it is, what it waits for, and what has failed.

import { href } from "../lib/address.js";
import { get, loader } from "../lib/api.js";
import { badge, card, heading, html, link, note, show, stack, status, table } from "../lib/dom.js";
import { count, plural, shapeName, target } from "../lib/format.js";
import { skippedCard } from "../models/layers.js";
import { cancelButton, facts, jobName, progress } from "./progress.js";

const MOST_FAILURES = 100;
const COLUMNS = [
  { title: "Problem", cell: shapeName },
  { title: "Target", cell: (result) => note(target(result)) },
  { title: "Reason", cell: (result) => result.reason },
];

function failuresCard({ results }) {
  const failed = results.filter((result) => result.status === "failed");
  return card(
    `${plural(failed.length, "problem")} failed`,
    table(COLUMNS, failed.slice(0, MOST_FAILURES)),
    failed.length > MOST_FAILURES && note(`and ${count(failed.length - MOST_FAILURES)} more`),
  );
}

export function jobView(id) {
  const [title, details, outcome, skipped, failures] = [heading(), stack(), status(), stack(), stack()];
  const loadFailures = loader((reply) => show(failures, failuresCard(reply)));

  async function refresh() {
    const job = await get(`v1/jobs/${id}`);
    show(title, html("h2", {}, jobName(job)), badge(job.status), !job.finished_at && cancelButton(job, outcome));
    show(
      details,
      progress(job),
      note(`${facts(job)} · ${job.priority} priority · ${job.id}`),
      job.message && html("p", {}, job.message),
      html("p", {}, link(href(`models/job/${id}`), "Its layers and their times")),
    );
    show(skipped, skippedCard(job.skipped));
    if (job.failed) await loadFailures(`v1/jobs/${id}/results`, {}, job.failed);
  }

  return { title: "Job", element: stack(card(null, title, details, outcome), skipped, failures), refresh };
}
