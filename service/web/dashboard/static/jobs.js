// The newest jobs. Each keeps its element, so that a poll neither folds its failures nor swallows a click.

import { call, get, latestOnly } from "./api.js";
import { badge, byId, html, show } from "./dom.js";
import { count, duration, moment, percent, plural, sizes } from "./format.js";

const MOST_JOBS = 20;
const MOST_FAILURES = 100;
const OUTCOMES = ["timed", "reused", "failed"];
const fetchJobs = latestOnly();
let views = new Map();

function timing(job) {
  const ended = job.started_at && job.finished_at;
  const took = ended && `, took ${duration((new Date(job.finished_at) - new Date(job.started_at)) / 1000)}`;
  return moment(job.created_at) + (took || "");
}

function remarks(job) {
  return [job.message, ...job.skipped.map((layer) => `Skipped ${layer.name}: ${layer.reason}`)].filter(Boolean);
}

class JobView {
  #path;
  #title = html("span", { class: "heading" });
  #counts = html("span", { class: "note counts" });
  #cancel = html("button", { type: "button", click: () => this.#stop() }, "Cancel");
  #bars = OUTCOMES.map((outcome) => html("div", { class: outcome }));
  #progress = html("div", { class: "progress", role: "progressbar", "aria-label": "Problems done" }, this.#bars);
  #remarks = html("div", { class: "note" });
  #summary = html("summary");
  #reasons = html("ul");
  #failures = html("details", { toggle: () => this.#listFailures() }, this.#summary, this.#reasons);
  #failed = 0;

  constructor(id) {
    this.#path = `v1/jobs/${encodeURIComponent(id)}`;
    const heading = html("div", { class: "heading" }, this.#title, this.#counts, this.#cancel);
    this.element = html(
      "div",
      { class: "job", "data-job": id },
      heading,
      this.#progress,
      this.#remarks,
      this.#failures,
    );
  }

  update(job) {
    const done = job.timed + job.reused + job.failed;
    show(
      this.#title,
      html("b", {}, job.name || job.id),
      badge(job.status),
      html("span", { class: "note" }, timing(job)),
    );
    show(this.#counts, `${count(done)} of ${count(job.total)}`, job.reused > 0 && `, ${count(job.reused)} reused`);
    this.#cancel.hidden = Boolean(job.finished_at);
    OUTCOMES.forEach((outcome, at) => (this.#bars[at].style.width = percent(job[outcome] / job.total)));
    this.#progress.setAttribute("aria-valuenow", done);
    this.#progress.setAttribute("aria-valuemax", job.total);
    show(
      this.#remarks,
      remarks(job).map((remark) => html("p", {}, remark)),
    );
    show(this.#summary, `${plural(job.failed, "problem")} failed`);
    this.#failures.hidden = !job.failed;
    if (this.#failed !== job.failed) {
      this.#failed = job.failed;
      this.#listFailures();
    }
  }

  async #stop() {
    this.#cancel.disabled = true;
    try {
      this.update(await call("DELETE", this.#path));
      show(byId("job-error"));
    } catch (error) {
      show(byId("job-error"), `The job was not cancelled. ${error.message}`);
    }
    this.#cancel.disabled = false;
  }

  async #listFailures() {
    if (!this.#failures.open) return;
    try {
      const failed = (await get(`${this.#path}/results`)).results.filter((result) => result.status === "failed");
      show(
        this.#reasons,
        failed
          .slice(0, MOST_FAILURES)
          .map((each) => html("li", {}, html("b", {}, `${each.op} ${sizes(each)}`), `: ${each.reason}`)),
        failed.length > MOST_FAILURES && html("li", {}, `and ${count(failed.length - MOST_FAILURES)} more`),
      );
    } catch (error) {
      show(this.#reasons, html("li", { class: "error" }, error.message));
    }
  }
}

export async function showJobs() {
  const reply = await fetchJobs("v1/jobs", { limit: MOST_JOBS });
  if (!reply) return;
  views = new Map(reply.jobs.map((job) => [job.id, views.get(job.id) ?? new JobView(job.id)]));
  for (const job of reply.jobs) views.get(job.id).update(job);
  const list = byId("job-list");
  const elements = [...views.values()].map((view) => view.element);
  if (elements.length !== list.children.length || elements.some((element, at) => element !== list.children[at])) {
    list.replaceChildren(...elements);
  }
  byId("no-jobs").hidden = elements.length > 0;
}
