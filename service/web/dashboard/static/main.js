// Shows the view that the address names, and keeps it up to date.
//
// A view is a function of the parts of its path. It gives a `title`, an `element`, and `refresh`, which draws it from
// the service and the address's query. It is called every second and when that query changes, and its failure is shown.

import { bookView } from "./books/book.js";
import { comparisonView } from "./books/comparison.js";
import { booksView } from "./books/list.js";
import { jobView } from "./jobs/job.js";
import { jobsView } from "./jobs/list.js";
import { submitView } from "./jobs/submit.js";
import { address } from "./lib/address.js";
import { PROMPT_MS, forgetOutage, probe, service } from "./lib/api.js";
import { byId, card, empty, show } from "./lib/dom.js";
import { plural } from "./lib/format.js";
import { checkToken } from "./lib/token.js";
import { modelsView } from "./models/list.js";
import { modelView } from "./models/model.js";
import { resultsView } from "./results/shapes.js";

const POLL_MS = 1000;
const VIEWS = [
  [/^models$/, modelsView],
  [/^models\/(job|deployment|shipped)\/([\w.-]+)$/, modelView],
  [/^results$/, resultsView],
  [/^jobs$/, jobsView],
  [/^jobs\/([\w-]+)$/, jobView],
  [/^submit$/, submitView],
  [/^books$/, booksView],
  [/^books\/([\w.-]+)$/, bookView],
  [/^books\/([\w.-]+)\/diff\/([\w.-]+)$/, comparisonView],
  [/(?:)/, () => ({ title: "Not found", element: card(null, empty("No view has this address.")), refresh() {} })],
];
let shown = {};
let wasCutOff = false; // the last drawing, by an outage that no check of health need have met

function showHealth(kind, text) {
  byId("health").className = `badge ${kind}`;
  show(byId("health"), text);
}

function showTrouble() {
  const degraded = service.reason && `The database is in trouble: ${service.reason}`;
  show(byId("trouble"), service.outage || degraded || shown.failure);
}

async function checkService() {
  try {
    const [health, rights] = await Promise.all([probe("healthz"), checkToken()]);
    if (!service.answers || health.status !== service.status) forgetOutage();
    Object.assign(service, health, { answers: true, outage: null });
    showHealth(health.status, health.status === "ok" ? plural(health.problems, "stored result") : "Degraded");
    byId("view").hidden = !rights.may_read;
  } catch (error) {
    Object.assign(service, { answers: false, outage: error.message });
    showHealth("failed", "No answer");
  }
  showTrouble();
}

async function draw() {
  const own = shown;
  const { classList } = own.view.element;
  /** Whatever part of the view has had its reply stays. */
  function fail(message) {
    own.failure = message;
    if (service.replies > own.repliesBefore) classList.remove("loading", "unavailable");
    else classList.replace("loading", "unavailable");
    showTrouble();
  }
  if (!service.answers) return fail(null);
  const slow = setTimeout(fail, PROMPT_MS, "The service has yet to answer for a part of this view.");
  try {
    if (!byId("view").hidden) await own.view.refresh();
    classList.remove("loading", "unavailable");
    if (wasCutOff) forgetOutage();
    wasCutOff = false;
    own.failure = null;
    showTrouble();
  } catch (error) {
    wasCutOff ||= error.passing;
    fail(error.message);
  }
  clearTimeout(slow);
}

function follow() {
  const { path } = address();
  if (path === shown.path) return;
  const [pattern, make] = VIEWS.find(([each]) => each.test(path));
  const view = make(...path.match(pattern).slice(1));
  view.element.classList.add("loading");
  byId("view").replaceChildren(view.element);
  if (shown.view) byId("view").focus({ preventScroll: true });
  shown = { path, view, repliesBefore: service.replies };
  document.title = `${view.title} · Tilebook`;
  showTrouble();
  scrollTo(0, 0);
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#/${path.split("/")[0]}`);
  }
}

async function repeat(work) {
  if (!document.hidden) await work();
  setTimeout(repeat, POLL_MS, work);
}

addEventListener("hashchange", () => {
  follow();
  draw();
});
service.addEventListener("changed", () => checkService().then(draw));
follow();
await checkService();
// Apart, so that a view that waits for a reply does not hold up the word that the service has stalled.
setTimeout(repeat, POLL_MS, checkService);
repeat(draw);
