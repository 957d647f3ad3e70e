// One job: how far it is, what it waits for, and what has failed.

import { goTo, href } from "../lib/address.js";
import { action, call, get, loader, submitter } from "../lib/api.js";
import { button, card, heading, html, link, note, show, stack, status, table } from "../lib/dom.js";
import { count, plural, shapeName, target } from "../lib/format.js";
import { assumptions, skippedCard } from "../models/layers.js";
import { cancelButton, facts, jobBadges, jobName, progress } from "./progress.js";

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

function endedButtons(job, outcome) {
  const verb = job.withdrawn ? "Restore" : "Withdraw";
  async function change() {
    if (!confirm(`${verb} the results that the job "${jobName(job)}" has added?`)) return;
    await call(job.withdrawn ? "DELETE" : "PUT", `v1/additions/${job.id}/withdrawal`);
  }
  const submit = submitter(`v1/jobs/${job.id}/again`);
  const again = async () => goTo(`jobs/${(await submit()).id}`);
  return [button("Submit again", action(outcome, again)), button(verb, action(outcome, change))];
}

export function jobView(id) {
  const [title, details, outcome, skipped, failures] = [heading(), stack(), status(), stack(), stack()];
  const loadFailures = loader((reply) => show(failures, failuresCard(reply)));

  async function refresh() {
    const job = await get(`v1/jobs/${id}`);
    const buttons = job.finished_at ? endedButtons(job, outcome) : cancelButton(job, outcome);
    show(title, html("h2", {}, jobName(job)), jobBadges(job), buttons);
    show(
      details,
      progress(job),
      note(`${facts(job)} · ${job.priority} priority · ${job.id}`),
      job.message && html("p", {}, job.message),
      job.withdrawn && html("p", {}, "Its results are withdrawn, so lookups and the live book go without them."),
      assumptions(job.notes),
      html("p", {}, link(href(`models/job/${id}`), "Its layers and their times")),
    );
    show(skipped, skippedCard(job.skipped));
    if (job.failed) await loadFailures(`v1/jobs/${id}/results`, {}, job.failed);
  }

  return { title: "Job", element: stack(card(null, title, details, outcome), skipped, failures), refresh };
}
