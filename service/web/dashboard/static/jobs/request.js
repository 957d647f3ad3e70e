// Turns what was typed and chosen into the body of a job. Files are read here: the service never opens a path.

import { LABELS } from "../lib/words.js";

// A config.json has a few kilobytes. Weights chosen by mistake would freeze the page.
const MOST_BYTES = 8 << 20;
const QUANTISATION = "hf_quant_config.json";
const NUMBERS = ["tp", "ep", "dp", "extra_experts"];
const FLAGS = ["skip_misaligned", "force"];
const LISTS = ["m", "num_sms"];

function parse(text) {
  try {
    // Python writes Infinity and NaN into some configs. No size is among them.
    return JSON.parse(text.replace(/("(?:[^"\\]|\\.)*")|-?Infinity|NaN/g, (_, string) => string ?? "null"));
  } catch (error) {
    throw new Error(`The config is not JSON: ${error.message}`);
  }
}

async function textOf(file) {
  if (file.size > MOST_BYTES) throw new Error(`${file.name} is too large to be a config.json`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  return new TextDecoder({ 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]]).decode(bytes);
}

/** Older ModelOpt checkpoints of mixed precision list their layers only in the file beside the config. */
function hasFormat(own) {
  const isMixed = String(own.quant_method).startsWith("modelopt") && own.quant_algo === "MIXED_PRECISION";
  return isMixed ? "quantized_layers" in own : Object.keys(own).length > 0;
}

/** The text of a config, with the quantisation that some checkpoints keep in a file beside it. */
export async function readConfig(files) {
  const [beside, configs] = [true, false].map((is) => files.filter((file) => file.name.endsWith(QUANTISATION) === is));
  if (configs.length !== 1 || beside.length > 1) throw new Error(`Choose one config.json, and any one ${QUANTISATION}`);
  const text = await textOf(configs[0]);
  if (!beside.length) return text;
  const config = parse(text);
  if (!hasFormat(config.quantization_config ?? {})) config.quantization_config = parse(await textOf(beside[0]));
  return JSON.stringify(config, null, 2);
}

function wholeNumbers(text, label) {
  return text
    .split(/[\s,;]+/)
    .filter(Boolean)
    .map((word) => {
      if (/^[1-9]\d*$/.test(word)) return Number(word);
      throw new Error(`${label}: "${word}" is not a count. Commas part the counts, so write 1024, not 1,024.`);
    });
}

export function requestOf(form) {
  const { config, ...fields } = Object.fromEntries(new FormData(form));
  const source = parse(config);
  const body = Array.isArray(source) ? { shapes: source } : { model: source };
  for (const [name, typed] of Object.entries(fields)) {
    const text = typed.trim();
    if (!text) continue;
    if (LISTS.includes(name)) body[name] = wholeNumbers(text, LABELS[name]);
    else body[name] = NUMBERS.includes(name) ? Number(text) : FLAGS.includes(name) || text;
  }
  return body;
}
