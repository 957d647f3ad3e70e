// The jobs, beside the workers and the misses.

import { href } from "../lib/address.js";
import { get } from "../lib/api.js";
import { card, empty, html, link, note, show, stack, status } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { pages } from "../lib/pages.js";
import { missTable } from "./misses.js";
import { cancelButton, facts, jobBadges, jobName, progress } from "./progress.js";
import { workerRows } from "./workers.js";

/** A row is as tall whatever it says, and keeps its button, so that a poll neither moves a target nor eats a click. */
function jobRow(first, outcome) {
  const [title, details] = [html("div", { class: "title" }), html("div", { class: "wide" })];
  const cancel = outcome && cancelButton(first, outcome);
  function update(job) {
    show(title, link(href(`jobs/${job.id}`), jobName(job)), jobBadges(job));
    show(details, progress(job), note(facts(job)), html("p", { class: "note", title: job.message }, job.message));
    if (job.finished_at && cancel === document.activeElement) title.querySelector("a").focus();
    if (cancel) cancel.hidden = Boolean(job.finished_at);
  }
  return { element: html("div", { class: "job", "data-job": first.id }, title, cancel, details), update };
}

/** While the list is `held`, no row moves or goes, and new ones come last. */
function jobList(outcome) {
  const element = html("div");
  let rows = new Map();
  function update(jobs, held) {
    const fresh = new Map(jobs.map((job) => [job.id, rows.get(job.id) ?? jobRow(job, outcome)]));
    for (const job of jobs) fresh.get(job.id).update(job);
    rows = held ? new Map([...rows, ...fresh]) : fresh;
    const elements = [...rows.values()].map((row) => row.element);
    const inPlace = [...element.children].every((child, at) => child === elements[at]);
    if (inPlace) element.append(...elements.slice(element.children.length));
    else element.replaceChildren(...elements);
  }
  return { element, update };
}

export function jobsView() {
  const outcome = status();
  const [asked, forMisses] = [jobList(outcome), jobList()];
  const [rest, summary, workers, misses] = [html("div"), html("summary"), html("div"), html("div")];
  const fold = html("details", { id: "miss-jobs" }, summary, forMisses.element);
  const [endedPages, missPages] = [pages(20), pages(10, "More frequent", "Less frequent")];
  const jobs = card("Jobs", asked.element, rest, endedPages.element, outcome, fold);

  let shownOffset = 0;

  function showJobs({ open, ended, for_misses }, offset) {
    const held = jobs.matches(":hover, :has(:focus-visible)") && offset === shownOffset;
    shownOffset = offset;
    endedPages.draw(ended.total);
    asked.update([...open.jobs, ...ended.jobs], held);
    forMisses.update(for_misses.jobs, held);
    const unlisted = open.total - open.jobs.length;
    show(
      rest,
      unlisted > 0 && note(`${count(unlisted)} newer jobs are open too.`),
      open.total + ended.total === 0 && empty("No jobs yet. ", link(href("submit"), "Tune a model")),
    );
    const running = for_misses.jobs.filter((job) => !job.finished_at).length;
    show(summary, `${plural(for_misses.total, "job")} for misses`, running > 0 && `, ${running} open`);
    fold.hidden = !for_misses.total;
  }

  function showMisses(reply) {
    show(misses, missTable(reply.misses));
    missPages.draw(reply.total);
  }

  function refresh() {
    const { offset } = endedPages.query;
    return Promise.all([
      get("v1/overview", { offset }).then((reply) => showJobs(reply, offset)),
      get("v1/workers").then((reply) => show(workers, workerRows(reply.workers))),
      get("v1/misses", missPages.query).then(showMisses),
    ]);
  }

  const side = stack(card("Workers", workers), card("Most frequent misses", misses, missPages.element));
  return { title: "Jobs", element: html("div", { class: "columns" }, jobs, side), refresh };
}
