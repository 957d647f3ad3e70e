// Submits a job in two steps. What is queued is always the plan that was shown, and a plan is queued once.

import { goTo } from "../lib/address.js";
import { action, call } from "../lib/api.js";
import { button, card, field, figures, heading, html, note, show, stack, status, table } from "../lib/dom.js";
import { count, targetName } from "../lib/format.js";
import { LAYER_COLUMNS, leftCard, skippedCard } from "../models/layers.js";
import { readConfig, requestOf } from "./request.js";

const COLUMNS = [
  ...LAYER_COLUMNS,
  { title: "Problems", number: true, cell: (layer) => count(layer.problems) },
  { title: "To time", number: true, cell: (layer) => count(layer.problems - layer.tuned) },
];

const text = (label, name, placeholder) => field(label, html("input", { name, placeholder }));
const number = (label, name, placeholder, min = 1) =>
  field(label, html("input", { name, type: "number", min, placeholder }));
const flag = (label, name) => html("label", { class: "wide" }, html("input", { name, type: "checkbox" }), ` ${label}`);

function choice(label, name, options) {
  const items = Object.entries(options).map(([value, words]) => html("option", { value }, words));
  return field(label, html("select", { name }, items));
}

const options = () => [
  text("Name", "name", "Optional"),
  choice("Engine", "engine", { vllm: "vLLM", sglang: "SGLang" }),
  number("Tensor parallel", "tp", 1),
  number("Expert parallel", "ep", 1),
  number("Data parallel", "dp", "From tp and ep"),
  number("Extra experts", "extra_experts", 0, 0),
  choice("Format", "format", { auto: "The checkpoint's", block: "As block fp8", rowwise: "As per-tensor fp8" }),
  text("Token counts", "m", "The engines', or 1 16 128"),
  text("GPU types", "gpu", "The service's, or h100, h200"),
  text("SMs", "num_sms", "All, or 112 132"),
  text("Ops", "op", "All, or gemm, experts"),
  choice("Timing", "timing", { "": "The engine's", chained: "chained", plain: "plain", "chained,plain": "Both" }),
  text("Space", "space", "Each op's first"),
  text("Dtype", "dtype", "Each op's first"),
  choice("Priority", "priority", { normal: "normal", high: "high", low: "low" }),
  flag("Skip misaligned layers", "skip_misaligned"),
  flag("Time again what has a result", "force"),
];

function planCards(request, plan) {
  const outcome = status();
  let job;
  async function submit() {
    job ??= await call("POST", "v1/jobs", request);
    goTo(`jobs/${job.id}`);
  }
  const send = button("Submit", action(outcome, submit));
  send.className = "primary";
  const taken = plan.layers.filter((layer) => layer.op);
  return [
    card(
      "The plan",
      figures([count(plan.problems), "problems"], [count(plan.to_time), "to time"], [count(taken.length), "layers"]),
      html("p", {}, `On ${plan.targets.map(targetName).join("; ")}.`),
      request.m && html("p", {}, `Token counts: ${request.m.join(" · ")}`),
      heading(send, outcome),
      table(COLUMNS, taken),
    ),
    leftCard(plan.layers),
    skippedCard(plan.skipped),
  ];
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
    const reply = await call("POST", "v1/plan", request);
    if (asked !== edits) return;
    plan.replaceChildren(...planCards(request, reply).filter(Boolean));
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
