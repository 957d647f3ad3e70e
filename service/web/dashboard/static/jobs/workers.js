// The workers, one for each GPU.

import { badge, empty, heading, html, note } from "../lib/dom.js";
import { duration, gpuName } from "../lib/format.js";

function row(worker) {
  const details = [
    worker.job && `Tuning ${worker.job}`,
    worker.state === "waiting" && "Something else is using its GPU",
    worker.state === "absent" && `Silent for ${duration(worker.silent_seconds)}`,
    !worker.same_revision && `It has other kernels for ${worker.other_ops.join(", ")}, so it tunes none of those`,
    worker.id,
  ];
  return html(
    "div",
    { class: "worker" },
    heading(html("b", {}, gpuName(worker.gpu)), html("span", {}, worker.host), badge(worker.state)),
    worker.fault && html("p", { class: "error" }, worker.fault),
    note(details.filter(Boolean).join(" · ")),
  );
}

export const workerRows = (workers) =>
  workers.length ? workers.map(row) : empty("No workers. Run tilebook worker on a machine with a GPU.");
