// The service speaks of a job's fields and of the command's flags. The form has its own words for those.

export const LABELS = {
  name: "Name",
  engine: "Engine",
  tp: "Tensor parallel",
  ep: "Expert parallel",
  dp: "Data parallel",
  extra_experts: "Extra experts",
  format: "Format",
  m: "Token counts",
  gpu: "GPU types",
  num_sms: "SMs",
  op: "Ops",
  timing: "Timing",
  space: "Space",
  dtype: "Dtype",
  priority: "Priority",
  skip_misaligned: "Skip misaligned layers",
  force: "Retune problems that have a result",
  model: "The config",
};
export const FORMATS = { auto: "The checkpoint's", block: "As block fp8", rowwise: "As per-tensor fp8" };

export const inPageWords = (text) =>
  text
    .replace(/^(\w+)(\[\d+\])?(?=: )/, (whole, name) => LABELS[name] ?? whole)
    .replace(/--format (block|rowwise)/g, (_, name) => `"${FORMATS[name]}"`)
    .replace(/--(format|skip-misaligned)/g, (_, flag) => `"${LABELS[flag.replace("-", "_")]}"`)
    .replace(/\b[ted]p\b/g, (name) => LABELS[name].toLowerCase());
