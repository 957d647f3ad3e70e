// Calls the service. Paths are relative, so the page also works under a proxy's prefix.

const TOKEN = "tilebook-token";
const TIMEOUT_MS = 60_000;

/** Sends `refused` when the service wants a token, or a better one. */
export const access = new EventTarget();

// Session storage ends with the tab, so a shared machine does not keep the token.
export const token = () => sessionStorage.getItem(TOKEN) ?? "";
export const setToken = (value) => sessionStorage.setItem(TOKEN, value);

export async function call(method, path, body) {
  const headers = token() ? { Authorization: `Bearer ${token()}` } : {};
  if (body !== undefined) headers["Content-Type"] = "application/json";
  const sentToken = token();
  const response = await fetch(path, { method, headers, body, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => {
    throw new Error("The service does not answer");
  });
  if (response.ok) return response.json();
  const { field, detail } = await response.json().catch(() => ({}));
  const message = [field, detail ?? `${response.status} ${response.statusText}`].filter(Boolean).join(": ");
  // A refusal of the token before this one is old news.
  if ([401, 403].includes(response.status) && sentToken === token()) {
    access.dispatchEvent(new CustomEvent("refused", { detail: message }));
  }
  throw new Error(message);
}

export const get = (path, parameters) => call("GET", parameters ? `${path}?${new URLSearchParams(parameters)}` : path);

/** A `get` that gives null, even for a failure, once a later call has been made: replies can overtake each other. */
export function latestOnly() {
  let calls = 0;
  return async (path, parameters) => {
    const mine = ++calls;
    const reply = await get(path, parameters).catch((error) => {
      if (mine === calls) throw error;
    });
    return mine === calls ? reply : null;
  };
}
