// The models that have a page: those that servers report, those of jobs, and the shipped ones.

import { address, choose, href } from "../lib/address.js";
import { get } from "../lib/api.js";
import { badge, card, field, heading, html, link, note, offer, show, stack, table } from "../lib/dom.js";
import { count, gpuName, moment } from "../lib/format.js";
import { pages } from "../lib/pages.js";
import { jobName } from "../jobs/progress.js";

const DEPLOYMENTS = [
  { title: "Model", cell: ({ id, name }) => link(href(`models/deployment/${id}`), name) },
  { title: "Engine", cell: ({ engine }) => engine },
  { title: "GPU", cell: ({ gpu }) => gpuName(gpu) },
  { title: "Last reported", cell: ({ seen_at }) => moment(seen_at) },
  { title: "Tuning", cell: tuning },
];
const JOBS = [
  { title: "Model", cell: (job) => [link(href(`models/job/${job.id}`), jobName(job)), job.name && note(job.summary)] },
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
  const [reported, submitted, shipped] = [stack(), stack(), stack()];
  const [reportedPages, submittedPages] = [pages(50), pages(20)];
  const cards = [
    card("Reported by servers", reported, reportedPages.element),
    card("Submitted as jobs", submitted, submittedPages.element),
  ];
  for (const each of cards) each.hidden = true;
  const gpu = html("select", { change: () => choose({ gpu: gpu.value }) });

  async function showDeployments() {
    const { deployments, total } = await get("v1/deployments", reportedPages.query);
    cards[0].hidden = !total;
    show(reported, total > 0 && table(DEPLOYMENTS, deployments));
    reportedPages.draw(total);
  }

  async function showModels() {
    const asked = address().query.gpu;
    const models = await get("v1/models", { gpu: asked, ...submittedPages.query });
    if (asked !== address().query.gpu) return;
    cards[1].hidden = !models.total;
    show(submitted, models.total > 0 && table(JOBS, models.jobs));
    submittedPages.draw(models.total);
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
  const refresh = () => Promise.all([showDeployments(), showModels()]);
  return { title: "Models", element: stack(cards, card(null, title, about, shipped)), refresh };
}
