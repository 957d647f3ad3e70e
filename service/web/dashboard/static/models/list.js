// The models that have a page: those that servers report, those of jobs, and the shipped ones.

import { address, choose, href } from "../lib/address.js";
import { get } from "../lib/api.js";
import { badge, card, field, heading, html, link, note, offer, show, stack, table } from "../lib/dom.js";
import { count, gpuName, moment } from "../lib/format.js";

const DEPLOYMENTS = [
  { title: "Model", cell: ({ id, name }) => link(href(`models/deployment/${id}`), name) },
  { title: "Engine", cell: ({ engine }) => engine },
  { title: "GPU", cell: ({ gpu }) => gpuName(gpu) },
  { title: "Last reported", cell: ({ seen_at }) => moment(seen_at) },
  { title: "Tuning", cell: tuning },
];
const JOBS = [
  { title: "Model", cell: ({ id, name }) => link(href(`models/job/${id}`), name || id) },
  { title: "Submitted", cell: ({ created_at }) => moment(created_at) },
];
const shippedColumns = (gpu) => [
  { title: "Model", cell: ({ id, name }) => link(href(`models/shipped/${id}`, { gpu }), name) },
  { title: "Problems measured", number: true, cell: (model) => `${count(model.tuned)} of ${count(model.problems)}` },
];

function tuning({ job, waiting }) {
  if (waiting) return badge("waiting");
  return job ? link(href(`jobs/${job.id}`), badge(job.status)) : badge("done", "nothing to tune");
}

export function modelsView() {
  const [own, shipped] = [stack(), stack()];
  const gpu = html("select", { change: () => choose({ gpu: gpu.value }) });

  async function refresh() {
    const asked = address().query.gpu;
    const [models, { deployments }] = await Promise.all([get("v1/models", { gpu: asked }), get("v1/deployments")]);
    if (asked !== address().query.gpu) return;
    show(
      own,
      deployments.length > 0 && card("Reported by servers", table(DEPLOYMENTS, deployments)),
      models.jobs.length > 0 && card("Submitted as jobs", table(JOBS, models.jobs)),
    );
    offer(gpu, models.gpus, gpuName, models.gpu);
    show(
      shipped,
      table(shippedColumns(models.gpu), models.shipped),
      html(
        "p",
        {},
        link(href("results", { source: "shipped", on: models.gpu }), "All shipped results by shape"),
        " · ",
        link(href("submit"), "Tune another model"),
      ),
    );
  }

  const title = heading(html("h2", {}, "Shipped with the package"), field("GPU", gpu));
  const about = note(
    "These were measured when the package was made, not at this site. Lookups use them with no tuning.",
  );
  return { title: "Models", element: stack(own, card(null, title, about, shipped)), refresh };
}
