// One book, published or live: how a server uses it, and what it holds.

import { address, goTo, href } from "../lib/address.js";
import { action, download, loader, service } from "../lib/api.js";
import {
  badge,
  button,
  card,
  field,
  figures,
  heading,
  html,
  link,
  note,
  offer,
  show,
  stack,
  status,
  table,
} from "../lib/dom.js";
import { count, gpuName } from "../lib/format.js";
import { historyCard, nameForm } from "./names.js";
import { getShelf, isId } from "./shelf.js";

const COLUMNS = [
  { title: "Op", cell: ({ op }) => op },
  { title: "Shapes", number: true, cell: ({ shapes }) => count(shapes) },
  { title: "Entries", number: true, cell: ({ entries }) => count(entries) },
  { title: "Stale", number: true, cell: ({ stale }) => count(stale) },
];

export function downloadButton(id, gpu, outcome) {
  const save = () => download(`tilebook-${id}.json`, id === "live" ? "v1/book" : `v1/books/${id}`, { gpu });
  const made = button("Download", action(outcome, save));
  made.title = `Download ${id}`; // or `show` would keep the button of another book, which looks the same
  return made;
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
    note("SGLang takes the same settings. If the service has a token, add the read-only token as TILEBOOK_TOKEN."),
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
  const history = !isLive && !isId(given) && historyCard(given);
  let [contents, shelf] = [null, null];

  function compare(event) {
    event.preventDefault();
    const age = (id) => shelf.books.findIndex((book) => book.id === id); // the live book is the newest, at -1
    const pair = [isLive ? given : contents.id, other.value].sort((a, b) => age(b) - age(a));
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
    [shelf] = await Promise.all([getShelf(), history && history.refresh()]);
    const asked = address().query.gpu;
    const shown = shelf.resolve(given, asked);
    const isRemoved = Boolean(history) && shown === given;
    for (const each of cards) each.hidden = isRemoved;
    if (isRemoved) return;
    await load(`v1/books/${shown}/contents`, { gpu: asked }, isLive && service.results);
    if (!contents) return;
    const { id, gpu } = contents;
    const { name, names = [] } = (!isLive && shelf.find(id)) || {};
    const siblings = Object.keys(shelf.held(given)).filter((each) => each !== gpu);
    show(
      title,
      html("h2", {}, isLive ? "The live book" : `Book ${id}`),
      names.map((each) => badge("tuned", each)),
      note([name, gpuName(gpu)].filter(Boolean).join(" · ")),
      siblings.map((each) => link(href(`books/${given}`, { gpu: each }), `Its book for ${gpuName(each)}`)),
      isLive ? downloadButton(given, gpu, outcome) : downloadButton(id, null, outcome),
    );
    show(lines, usage(!isLive && id, names));
    const ownFirst = [...shelf.books].sort((a, b) => (b.gpu === gpu) - (a.gpu === gpu)).map((book) => book.id);
    const others = isLive ? ownFirst : ["live", ...ownFirst.filter((each) => each !== id)];
    offer(other, others, shelf.label, others.includes(other.value) ? other.value : others[0]);
    comparing.hidden = !others.length;
  }

  const cards = [
    card(null, title, outcome, sizes, comparing, !isLive && nameForm(() => contents)),
    card("Use it in a server", lines),
    card("Contents", ops),
  ];
  return { title: `Book ${given}`, element: stack(cards[0], history && history.element, cards.slice(1)), refresh };
}
