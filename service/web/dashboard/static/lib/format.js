// Numbers and keys as people read them.

import { KEY, VARIANT_DEFAULTS } from "./key.js";

export const count = (value) => value.toLocaleString("en-US");

export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export function micros(value) {
  if (value < 0.01) return "under 0.01 µs";
  return `${value >= 1000 ? count(Math.round(value)) : value.toFixed(value >= 100 ? 1 : 2)} µs`;
}

export const ratio = (value) => `${value.toFixed(2)}×`;

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export function duration(seconds) {
  if (seconds < 120) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export const moment = (text) => new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const gpuName = (name) => name.replace(/^NVIDIA /, "");

export function sizes({ m, n, k, groups }) {
  return [m, n, k].filter(Boolean).join(" × ") + (groups > 1 ? `, ${groups} groups` : "");
}

/** Without the fields that have their defaults, as the commands print it. */
export function variant(key) {
  const defaults = Object.hasOwn(VARIANT_DEFAULTS, key.op) ? VARIANT_DEFAULTS[key.op] : [];
  const parts = (key.variant ?? "").split(",");
  return parts.filter((part) => !defaults.includes(part)).join(", ");
}

/** All of a key but its op and sizes. */
export function target(key, withGpu = true) {
  const shown = { ...key, gpu: withGpu && gpuName(key.gpu), num_sms: `${key.num_sms} SMs`, variant: variant(key) };
  return KEY.filter((name) => !["op", "m", "n", "k", "groups"].includes(name) && shown[name])
    .map((name) => shown[name])
    .join(" · ");
}

/** A user's kernel has its sizes in the variant. */
export const shapeName = (key) => (key.space === "autotune" ? key.op : `${key.op} ${sizes(key)}`);

export const targetName = ({ gpu, num_sms }) => `${gpuName(gpu)}, ${num_sms} SMs`;

const ALTERNATIVES = { unfused: "the unfused kernels", vllm: "vLLM's kernel", cublas: "cuBLAS" };

/** What a config's `instead` names. */
export const alternative = (instead) => ALTERNATIVES[instead] ?? instead;
