// What the list of jobs and a job's own page both show of it.

import { action, call } from "../lib/api.js";
import { badge, button, html } from "../lib/dom.js";
import { count, duration, moment, percent } from "../lib/format.js";

const OUTCOMES = ["timed", "reused", "failed"];

const done = (job) => job.timed + job.reused + job.failed;

export const jobName = (job) => job.name || job.summary || job.id;

export const jobBadges = (job) => [badge(job.status), job.withdrawn && badge("failed", "withdrawn")];

export function progress(job) {
  const parts = OUTCOMES.map((outcome) => {
    const part = html("div", { class: outcome });
    part.style.width = percent(job[outcome] / job.total);
    return part;
  });
  const values = { "aria-label": "Problems done", "aria-valuenow": done(job), "aria-valuemax": job.total };
  return html("div", { class: "progress", role: "progressbar", ...values }, parts);
}

export function facts(job) {
  const ended = job.started_at && job.finished_at;
  return [
    `${count(done(job))} of ${count(job.total)}`,
    job.reused && `${count(job.reused)} reused`,
    job.failed && `${count(job.failed)} failed`,
    moment(job.created_at),
    ended && `took ${duration((new Date(job.finished_at) - new Date(job.started_at)) / 1000)}`,
    job.name && job.summary,
  ]
    .filter(Boolean)
    .join(" · ");
}

export function cancelButton(job, outcome) {
  async function cancel() {
    if (!confirm(`Cancel the job "${jobName(job)}" (${job.id})? Its finished results are kept.`)) return;
    await call("DELETE", `v1/jobs/${job.id}`);
  }
  return button("Cancel", action(outcome, cancel));
}
