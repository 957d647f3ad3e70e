// The form that submits a model. The file is read here: the service never opens a path.

import { call } from "./api.js";
import { byId, html, show } from "./dom.js";
import { plural } from "./format.js";

// A config.json has a few kilobytes. Weights chosen by mistake would freeze the page.
const MOST_BYTES = 1 << 20;
const form = byId("submit-form");

const complain = (text) => show(byId("submit-outcome"), html("span", { class: "error" }, text));

function model() {
  try {
    // Python writes Infinity and NaN into some configs. No size is among them.
    return JSON.parse(
      byId("config-text").value.replace(/("(?:[^"\\]|\\.)*")|-?Infinity|NaN/g, (_, text) => text ?? "null"),
    );
  } catch (error) {
    throw new Error(`The config is not JSON: ${error.message}`);
  }
}

function request() {
  const { tp, ep, name, gpu, m } = Object.fromEntries(new FormData(form));
  return {
    model: model(),
    tp: Number(tp),
    ep: Number(ep),
    name: name.trim() || undefined,
    gpu: gpu.trim() || undefined,
    m: m.match(/\d+/g)?.map(Number),
  };
}

byId("config-file").addEventListener("change", async ({ target }) => {
  const [file] = target.files;
  if (!file) return;
  if (file.size > MOST_BYTES) return complain(`${file.name} is too large to be a config.json`);
  byId("config-text").value = await file.text();
  show(byId("submit-outcome"));
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = form.querySelector("button");
  button.disabled = true;
  try {
    const job = await call("POST", "v1/jobs", JSON.stringify(request()));
    show(byId("submit-outcome"), `Submitted ${plural(job.total, "problem")} as job ${job.id}.`);
  } catch (error) {
    complain(error.message);
  }
  button.disabled = false;
});
