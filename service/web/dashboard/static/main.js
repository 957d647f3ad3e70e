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
import { forgetOutage, get, service } from "./lib/api.js";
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

async function checkService() {
  const [health, rights] = await Promise.all([get("healthz"), checkToken()]).catch((error) => {
    service.answers = false;
    showHealth("failed", "No answer");
    throw error;
  });
  if (!service.answers || health.status !== service.status) forgetOutage();
  Object.assign(service, health, { answers: true });
  showHealth(health.status, health.status === "ok" ? plural(health.results, "stored result") : "Degraded");
  byId("view").hidden = !rights.may_read;
}

async function draw(check) {
  const { view } = shown;
  let failure = null;
  try {
    if (check) await checkService();
    if (!byId("view").hidden) await view.refresh();
    view.element.classList.remove("loading", "unavailable");
    if (wasCutOff) forgetOutage();
    wasCutOff = false;
  } catch (error) {
    wasCutOff ||= error.passing;
    failure = error.message;
    view.element.classList.replace("loading", "unavailable");
  }
  const degraded = service.answers && service.reason && `The database is in trouble: ${service.reason}`;
  if (view === shown.view) show(byId("trouble"), degraded || failure);
}

function follow() {
  const { path } = address();
  if (path === shown.path) return;
  const [pattern, make] = VIEWS.find(([each]) => each.test(path));
  const view = make(...path.match(pattern).slice(1));
  view.element.classList.add("loading");
  byId("view").replaceChildren(view.element);
  if (shown.view) byId("view").focus({ preventScroll: true });
  shown = { path, view };
  document.title = `${view.title} · Tilebook`;
  show(byId("trouble"));
  scrollTo(0, 0);
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#/${path.split("/")[0]}`);
  }
}

async function poll() {
  if (!document.hidden) await draw(true);
  setTimeout(poll, POLL_MS);
}

addEventListener("hashchange", () => {
  follow();
  if (service.answers) draw(false);
});
service.addEventListener("changed", () => draw(true));
follow();
poll();
