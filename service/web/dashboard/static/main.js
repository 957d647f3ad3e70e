// Keeps the page up to date, and asks for the token when the service does.

import { access, get, setToken, token } from "./api.js";
import { byId, show } from "./dom.js";
import { plural } from "./format.js";
import { showJobs } from "./jobs.js";
import { showMisses } from "./misses.js";
import { showShapes } from "./shapes.js";
import { showWorkers } from "./workers.js";
import "./submit.js";

const POLL_MS = 1000;
// Listing shapes walks the whole book, in the process that answers lookups.
const SHAPES_MS = 4000;
let drawn = { results: null, at: -Infinity };

function showHealth(kind, text) {
  byId("health").className = `badge ${kind}`;
  show(byId("health"), text);
}

async function showNewResults(results) {
  if (results === drawn.results || performance.now() - drawn.at < SHAPES_MS) return;
  await showShapes();
  drawn = { results, at: performance.now() };
}

async function refresh() {
  const health = await get("healthz");
  const parts = await Promise.allSettled([showNewResults(health.results), showJobs(), showWorkers(), showMisses()]);
  const failure = parts.find((part) => part.status === "rejected");
  if (health.status !== "ok") showHealth("degraded", "The database is unavailable");
  else if (failure) throw failure.reason;
  else showHealth("ok", plural(health.results, "result"));
}

async function poll() {
  if (!document.hidden) await refresh().catch((error) => showHealth("failed", error.message));
  setTimeout(poll, POLL_MS);
}

access.addEventListener("refused", ({ detail }) => {
  byId("token-form").hidden = false;
  show(byId("token-why"), token() ? `The ${detail.replace(":", "")}.` : "The service asks for a token.");
});

byId("token-open").addEventListener("click", () => {
  byId("token-form").hidden = !byId("token-form").hidden;
  byId("token").focus();
});

byId("token-form").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  show(byId("token-why"));
  byId("token-form").hidden = true;
});

byId("token").value = token();
poll();
