// Numbers and keys as people read them.

export const count = (value) => value.toLocaleString("en-US");

export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export const micros = (value) => `${value >= 1000 ? count(Math.round(value)) : value.toFixed(value >= 100 ? 1 : 2)} µs`;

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

export const target = (key) => [gpuName(key.gpu), `${key.num_sms} SMs`, key.dtype, key.space, key.timing].join(" · ");
