// Submits a job in two steps. What is queued is always the plan that was shown, and a plan is queued once.

import { goTo } from "../lib/address.js";
import { action, call, submitter } from "../lib/api.js";
import { button, card, field, figures, heading, html, note, show, stack, status, table } from "../lib/dom.js";
import { count, targetName } from "../lib/format.js";
import { FORMATS, LABELS, inPageWords } from "../lib/words.js";
import { LAYER_COLUMNS, assumptions, leftCard, shareFigure, skippedCard } from "../models/layers.js";
import { readConfig, requestOf } from "./request.js";

const COLUMNS = [
  ...LAYER_COLUMNS,
  { title: "Problems", number: true, cell: (layer) => count(layer.problems) },
  { title: "To time", number: true, cell: (layer) => count(layer.problems - layer.tuned) },
];

const text = (name, placeholder) => field(LABELS[name], html("input", { name, placeholder }));
const number = (name, placeholder, min = 1) =>
  field(LABELS[name], html("input", { name, type: "number", min, placeholder }));
const flag = (name) => html("label", { class: "wide" }, html("input", { name, type: "checkbox" }), ` ${LABELS[name]}`);

function choice(name, options) {
  const items = Object.entries(options).map(([value, words]) => html("option", { value }, words));
  return field(LABELS[name], html("select", { name }, items));
}

const rareOptions = () => [
  text("num_sms", "All. For example: 112"),
  text("op", "All. For example: gemm"),
  choice("timing", { "": "As the engine runs it", chained: "chained", plain: "plain", "chained,plain": "Both" }),
  text("space", "Default, or invariant"),
  text("dtype", "Default, or fp16"),
  choice("priority", { normal: "normal", high: "high", low: "low" }),
];

const options = () => [
  text("name", "Optional"),
  choice("engine", { vllm: "vLLM", sglang: "SGLang" }),
  number("tp", 1),
  number("ep", 1),
  number("dp", "From tp and ep"),
  number("extra_experts", 0, 0),
  choice("format", FORMATS),
  text("m", "All. For example: 1 16 128"),
  text("gpu", "Default. For example: h200"),
  flag("skip_misaligned"),
  flag("force"),
  html("details", { class: "wide" }, html("summary", {}, "More options"), html("div", {}, rareOptions())),
];

function reworded(error) {
  throw Object.assign(error, { message: inPageWords(error.message) });
}

function planCard(request, plan) {
  if (!plan.problems) return card("The plan", html("p", {}, "There is nothing to tune."), assumptions(plan.notes));
  const [outcome, post] = [status(), submitter("v1/jobs", request)];
  const submit = async () => goTo(`jobs/${(await post().catch(reworded)).id}`);
  const send = button("Submit", action(outcome, submit));
  send.className = "primary";
  const taken = plan.layers.filter((layer) => layer.op);
  return card(
    "The plan",
    figures(
      [count(plan.problems), "problems"],
      [count(plan.to_time), "to time"],
      [count(taken.length), "layers"],
      ...shareFigure(plan),
    ),
    html("p", {}, `On ${plan.targets.map(targetName).join("; ")}.`),
    request.m && html("p", {}, `Token counts: ${request.m.join(" · ")}`),
    assumptions(plan.notes),
    heading(send, outcome),
    table(COLUMNS, taken),
  );
}

export function submitView() {
  const [outcome, plan] = [status(), html("div", { id: "plan", class: "stack", tabindex: -1 })];
  const config = html("textarea", { name: "config", rows: 6, spellcheck: "false", required: "" });
  let edits = 0;

  function outdate() {
    edits++;
    show(plan, card("The plan", note("It shows here before anything is queued.")));
  }

  async function load({ target }) {
    const files = [...target.files];
    target.value = ""; // or choosing the same file again, after an edit, would be no change
    config.value = "";
    config.value = await readConfig(files);
    outdate();
    return `Read ${files.map((file) => file.name).join(" and ")}.`;
  }

  async function preview() {
    outdate();
    const [request, asked] = [requestOf(form), edits];
    const reply = await call("POST", "v1/plan", request).catch(reworded);
    if (asked !== edits) return;
    const left = request.model && leftCard(reply.layers.filter((layer) => !layer.op));
    const cards = [planCard(request, reply), left, skippedCard(reply.skipped)];
    plan.replaceChildren(...cards.filter(Boolean));
    plan.focus({ preventScroll: true });
    plan.querySelector("h2").scrollIntoView({ block: "center" });
  }

  const file = html("input", { type: "file", accept: ".json", multiple: "", change: action(outcome, load) });
  const sources = stack(
    field("Choose its config.json, with any hf_quant_config.json", file),
    field("Or paste it, or a JSON list of shapes", config),
  );
  sources.classList.add("wide");
  const form = html(
    "form",
    { id: "submit-form", input: outdate, submit: action(outcome, preview) },
    sources,
    options(),
    html("div", { class: "heading wide" }, html("button", { class: "primary" }, "Show the plan"), outcome),
  );
  outdate();
  const element = html("div", { class: "columns reversed" }, card("Tune a model", form), plan);
  return { title: "Tune a model", element, refresh() {} };
}
