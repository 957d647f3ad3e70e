// The workers, one for each GPU.

import { get } from "./api.js";
import { badge, byId, empty, html, show } from "./dom.js";
import { duration, gpuName } from "./format.js";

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
    html(
      "div",
      { class: "heading" },
      html("b", {}, gpuName(worker.gpu)),
      html("span", {}, worker.host),
      badge(worker.state),
    ),
    html("p", { class: "note" }, details.filter(Boolean).join(" · ")),
  );
}

export async function showWorkers() {
  const { workers } = await get("v1/workers");
  show(
    byId("worker-list"),
    workers.length ? workers.map(row) : empty("No workers. Run tilebook worker on a machine with a GPU."),
  );
}
