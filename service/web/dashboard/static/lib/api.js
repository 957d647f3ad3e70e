// Calls the service. Paths are relative, so the page also works under a proxy's prefix.

import { queryText } from "./address.js";
import { html, show } from "./dom.js";

const TOKEN = "tilebook-token";
const TIMEOUT_MS = 60_000;
const UNAVAILABLE = [502, 503, 504];

/** What `/healthz` has last said. Sends `changed` when the page should ask again, and `refused` for want of a token. */
export const service = new EventTarget();

// Session storage ends with the tab, so a shared machine does not keep the token.
export const token = () => sessionStorage.getItem(TOKEN) ?? "";
export const setToken = (value) => sessionStorage.setItem(TOKEN, value);

/** A failure is `passing` if it is the service's or the token's, and not the request's. */
const failure = (message, passing) => Object.assign(new Error(message), { passing });

async function send(method, path, body) {
  const headers = { "Tilebook-Book-Format": "2", ...(token() && { Authorization: `Bearer ${token()}` }) };
  if (body) headers["Content-Type"] = "application/json";
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(path, request).catch(() => {
    throw failure("The service does not answer.", true);
  });
  if (response.ok) return response;
  const { field, detail } = await response.json().catch(() => ({}));
  if (field === "token") service.dispatchEvent(new Event("refused"));
  const message = [field, detail ?? `${response.status} ${response.statusText}`].filter(Boolean).join(": ");
  throw failure(message, field === "token" || UNAVAILABLE.includes(response.status));
}

const withQuery = (path, query = {}) => [path, queryText(query)].filter(Boolean).join("?");

export const call = async (method, path, body) => (await send(method, path, body)).json();

export const get = (path, query) => call("GET", withQuery(path, query));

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
    busy = false;
  };
}

export const forgetOutage = () => document.querySelectorAll(".passing").forEach((error) => error.remove());
