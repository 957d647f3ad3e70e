// Calls the service. Paths are relative, so the page also works under a proxy's prefix.

import { queryText } from "./address.js";
import { html, show } from "./dom.js";

const TOKEN = "tilebook-token";
const TIMEOUT_MS = 60_000;
export const PROMPT_MS = 4000;
const UNAVAILABLE = [502, 503, 504];

/**
 * What `/healthz` has last said, and how many `replies` the views have had. Sends `changed` when the page should ask
 * again, and `refused` for want of a token.
 */
export const service = Object.assign(new EventTarget(), { replies: 0 });

// Session storage ends with the tab, so a shared machine does not keep the token.
export const token = () => sessionStorage.getItem(TOKEN) ?? "";
export const setToken = (value) => sessionStorage.setItem(TOKEN, value);

/** A failure is `passing` if it is the service's or the token's, and not the request's. */
const failure = (message, passing, field) => Object.assign(new Error(message), { passing, field });

async function send(method, path, body, { headers: own, timeout = TIMEOUT_MS } = {}) {
  const headers = { ...own, ...(token() && { Authorization: `Bearer ${token()}` }) };
  if (body) headers["Content-Type"] = "application/json";
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(timeout) };
  const response = await fetch(path, request).catch(() => {
    throw failure("The service does not answer.", true);
  });
  if (response.ok) return response;
  const { field, detail = `${response.status} ${response.statusText}` } = await response.json().catch(() => ({}));
  if (field === "token") {
    service.dispatchEvent(new Event("refused"));
    const wish = response.status === 403 ? "This token allows only reads. Enter the full one" : "Enter a valid token";
    throw failure(`${wish} at the top of the page.`, true);
  }
  // An id is what was clicked, and no field that the user could correct.
  const message =
    field && field !== "id" ? `${field}: ${detail}` : detail.replace(/^./, (first) => first.toUpperCase());
  throw failure(message, UNAVAILABLE.includes(response.status), field);
}

const withQuery = (path, query = {}) => [path, queryText(query)].filter(Boolean).join("?");

export const call = async (method, path, body, options) => (await send(method, path, body, options)).json();

export async function get(path, query) {
  const reply = await call("GET", withQuery(path, query));
  service.replies++;
  return reply;
}

/** For what a service answers at once, unless it has stalled. */
export const probe = (path) => call("GET", path, undefined, { timeout: PROMPT_MS });

/** Gives a function that posts a job. However often it is called, as after a lost reply, there is one job. */
export function submitter(path, body) {
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  return () => call("POST", path, body, { headers });
}

/** A plain link could not send the token. */
export async function download(name, path, query) {
  const url = URL.createObjectURL(await (await send("GET", withQuery(path, query))).blob());
  html("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), TIMEOUT_MS);
}

/**
 * Gives a function that draws a reply, for what is slow to ask for. It asks only if the path, query or `version` is
 * not that of the last reply. Replies can overtake each other, so only the last call draws or fails. `wait` is called
 * when what is drawn no longer belongs to the path and query.
 */
export function loader(draw, wait = () => {}) {
  let last = {};
  return async (path, query, version) => {
    const url = withQuery(path, query);
    if (url === last.url && version === last.version && !last.failed) return last.done;
    if (url !== last.url) wait();
    const mine = (last = { url, version });
    mine.done = get(url).then(
      (reply) => mine === last && draw(reply),
      (error) => {
        mine.failed = true;
        if (mine === last) throw error;
      },
    );
    return mine.done;
  };
}

/** Gives a listener that does `work` once at a time, with its result or failure in `outcome`. */
export function action(outcome, work) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy || event.detail > 1) return; // a double click is one wish
    busy = true;
    try {
      show(outcome, await work(event));
      service.dispatchEvent(new Event("changed"));
    } catch (error) {
      show(outcome, html("span", { class: error.passing ? "error passing" : "error" }, error.message));
    }
    outcome.scrollIntoView({ block: "nearest" });
    busy = false;
  };
}

export const forgetOutage = () => document.querySelectorAll(".passing").forEach((error) => error.remove());
