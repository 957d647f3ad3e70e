// One book, published or live: how a server uses it, and what it holds.

import { address, goTo } from "../lib/address.js";
import { action, download, get, loader, service } from "../lib/api.js";
import {
  badge,
  button,
  card,
  field,
  figures,
  heading,
  html,
  note,
  offer,
  show,
  stack,
  status,
  table,
} from "../lib/dom.js";
import { count, gpuName } from "../lib/format.js";
import { nameForm } from "./names.js";

const COLUMNS = [
  { title: "Op", cell: ({ op }) => op },
  { title: "Shapes", number: true, cell: ({ shapes }) => count(shapes) },
  { title: "Entries", number: true, cell: ({ entries }) => count(entries) },
  { title: "Stale", number: true, cell: ({ stale }) => count(stale) },
];

export function downloadButton(id, gpu, outcome) {
  const save = () => download(`tilebook-${id}.json`, id === "live" ? "v1/book" : `v1/books/${id}`, { gpu });
  return button("Download", action(outcome, save));
}

/** Ids and names need no quotes in a shell. A proxy's prefix may. */
function serverLine(book) {
  const url = new URL(".", location).href.replace(/\/$/, "").replaceAll("'", "%27");
  return html("pre", { tabindex: 0 }, `TILEBOOK_URL='${url}' ${book ? `TILEBOOK_BOOK=${book} ` : ""}vllm serve MODEL`);
}

function usage(id, names) {
  if (!id) return [serverLine(), note("A server then follows the live book.")];
  return [
    note("This book, for good:"),
    serverLine(id),
    names.map((name) => [note(`Whatever "${name}" points to when the server starts:`), serverLine(name)]),
    note("SGLang takes the same settings. If reads are private, add the read-only token as TILEBOOK_TOKEN."),
  ];
}

export function bookView(given) {
  const isLive = given === "live";
  const [title, sizes, lines, ops, outcome, other] = [
    heading(),
    stack(),
    stack(),
    html("div"),
    status(),
    html("select"),
  ];
  let contents = null;

  function compare(event) {
    event.preventDefault();
    // The older book comes first, and the live one is the newest.
    const pair = other.value === "live" ? [contents.id, "live"] : [other.value, isLive ? given : contents.id];
    goTo(`books/${pair.join("/diff/")}`, { gpu: contents.gpu });
  }
  const comparing = html(
    "form",
    { class: "heading", submit: compare },
    field("Compare with", other),
    html("button", {}, "Compare"),
  );

  const load = loader((reply) => {
    contents = reply;
    const stale = [count(reply.stale), "timed with other kernels"];
    show(sizes, figures([count(reply.entries), "entries"], [count(reply.shapes.length), "shapes"], stale));
    show(ops, table(COLUMNS, reply.ops));
  });

  async function refresh() {
    const loading = load(`v1/books/${given}/contents`, { gpu: address().query.gpu }, isLive && service.results);
    const [{ books }] = await Promise.all([get("v1/books", { limit: 200 }), loading]);
    if (!contents) return;
    const { id, gpu } = contents;
    const { name, names = [] } = (!isLive && books.find((book) => book.id === id)) || {};
    show(
      title,
      html("h2", {}, isLive ? "The live book" : `Book ${id}`),
      names.map((each) => badge("tuned", each)),
      note([name, gpuName(gpu)].filter(Boolean).join(" · ")),
      isLive ? downloadButton(given, gpu, outcome) : downloadButton(id, null, outcome),
    );
    show(lines, usage(!isLive && id, names));
    const labels = new Map(
      books.map((book) => [book.id, [book.id, book.name, ...book.names].filter(Boolean).join(" · ")]),
    );
    const others = isLive ? [...labels.keys()] : ["live", ...labels.keys()].filter((each) => each !== id);
    offer(other, others, (each) => labels.get(each) ?? "The live book");
    comparing.hidden = !others.length;
  }

  const element = stack(
    card(null, title, outcome, sizes, comparing, !isLive && nameForm(() => contents.id)),
    card("Use it in a server", lines),
    card("Contents", ops),
  );
  return { title: `Book ${given}`, element, refresh };
}
