// Asks for the token when it is needed, and says what the one in use allows.

import { forgetOutage, probe, service, setToken, token } from "./api.js";
import { byId, html, show } from "./dom.js";

const VERDICTS = {
  missing: ["Token", "This service needs a token for changes."],
  wrong: ["Wrong token", "That token is wrong: it is not one of this service's."],
  read: ["Read-only token", "That is the read-only token: it shows everything and changes nothing."],
  full: ["Full token", "That token allows everything."],
};
const form = byId("token-form");

export async function checkToken() {
  const sent = token();
  const rights = await probe("v1/access");
  if (sent !== token()) return checkToken();
  const [label, verdict] = VERDICTS[rights.token] ?? [];
  const locked = rights.token === "missing" && !rights.may_read;
  byId("token-open").hidden = !label;
  show(byId("token-open"), label);
  show(
    byId("token-verdict"),
    html(
      "span",
      { class: rights.token === "wrong" && "error" },
      locked ? "Enter a token to see this service." : verdict,
    ),
  );
  if (!label) form.hidden = true;
  else if (!rights.may_read) form.hidden = false;
  return rights;
}

service.addEventListener("refused", () => (form.hidden = false));

byId("token-open").addEventListener("click", () => {
  form.hidden = !form.hidden;
  byId("token").focus();
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  show(byId("token-verdict"));
  forgetOutage();
  service.dispatchEvent(new Event("changed"));
});

byId("token").value = token();
