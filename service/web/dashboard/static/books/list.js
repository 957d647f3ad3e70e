// The books: the live and the published ones, their names, and what has added results.

import { goTo, href } from "../lib/address.js";
import { action, call, get, loader, service } from "../lib/api.js";
import { badge, card, empty, field, heading, html, link, offer, show, stack, status, table } from "../lib/dom.js";
import { count, gpuName, moment } from "../lib/format.js";
import { additionsCard } from "./additions.js";
import { downloadButton } from "./book.js";
import { namesCard } from "./names.js";
import { pages } from "../lib/pages.js";

const columns = (outcome) => [
  { title: "Book", cell: ({ id }) => link(href(`books/${id}`), html("code", {}, id)) },
  { title: "Label", cell: ({ name }) => name },
  { title: "Names", cell: ({ names }) => names.map((name) => badge("tuned", name)) },
  { title: "GPU", cell: ({ gpu }) => gpuName(gpu) },
  { title: "Entries", number: true, cell: ({ entries }) => count(entries) },
  { title: "Published", cell: ({ created_at }) => moment(created_at) },
  { title: "", cell: ({ id }) => downloadButton(id, null, outcome) },
];

function liveCard() {
  const [outcome, gpu, label] = [status(), html("select"), html("input", { maxlength: 200, placeholder: "Optional" })];
  async function publish() {
    const book = await call("POST", "v1/books", { gpu: gpu.value, name: label.value.trim() || null });
    if (book.new) return goTo(`books/${book.id}`);
    const kept = label.value.trim() && (book.name ? `, and keeps its label "${book.name}"` : ", and stays without a label");
    return ["Nothing has changed. It is published already as ", link(href(`books/${book.id}`), book.id), kept, "."];
  }
  const form = html(
    "form",
    { class: "heading", submit: action(outcome, publish) },
    field("GPU", gpu),
    field("Label", label),
    html("button", { class: "primary" }, "Publish"),
  );
  const about = html("p");
  let preferred = null;
  const load = loader(({ gpus }) => {
    offer(gpu, gpus, gpuName, [gpu.value, preferred, gpus[0]].find((each) => gpus.includes(each)));
    form.hidden = !gpus.length;
    const links = gpus.map((name) => [" ", link(href("books/live", { gpu: name }), gpuName(name))]);
    const none = ["This site has no results to publish yet. ", link(href("submit"), "Tune a model")];
    show(
      about,
      gpus.length ? ["Publishing freezes a live book under an id that servers can pin. Live now:", links] : none,
    );
  });
  return {
    element: card("The live book", about, form, outcome),
    async refresh() {
      preferred ??= (await get("v1/books", { limit: 1 })).default_gpu;
      await load("v1/shapes", { limit: 1 }, service.results);
    },
  };
}

export function booksView() {
  const [live, names, additions] = [liveCard(), namesCard(), additionsCard()];
  const [published, outcome, paging] = [html("div"), status(), pages(20)];

  async function showBooks() {
    const { books, total } = await get("v1/books", paging.query);
    paging.draw(total);
    show(published, books.length ? table(columns(outcome), books) : empty("No book is published yet."));
  }

  return {
    title: "Books",
    element: stack(live.element, card("Published books", published, paging.element, outcome), names.element, additions.element),
    refresh: () => Promise.all([live.refresh(), showBooks(), names.refresh(), additions.refresh()]),
  };
}
