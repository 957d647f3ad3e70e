// The names that point to books. A move changes what servers load at their next start, so it is confirmed first.

import { href } from "../lib/address.js";
import { action, call, get } from "../lib/api.js";
import { button, card, empty, field, heading, html, link, show, status, table } from "../lib/dom.js";
import { gpuName, moment } from "../lib/format.js";
import { pages } from "../lib/pages.js";
import { getShelf, namePath } from "./shelf.js";

const ACTIONS = { set: "Pointed", back: "Moved back", remove: "Removed" };

const bookLinks = (books) =>
  Object.entries(books).map(([gpu, id]) =>
    html("div", {}, link(href(`books/${id}`), html("code", {}, id)), ` ${gpuName(gpu)}`),
  );

/** Asks with a line for each GPU type of the name, which says what becomes of its book. */
function agrees(question, { held, find }, name, after) {
  const before = held(name);
  const text = (id) => (id ? [id, find(id)?.name && `"${find(id).name}"`].filter(Boolean).join(" ") : "no book");
  const lines = Object.keys({ ...before, ...after }).map((gpu) => {
    const [from, to] = [text(before[gpu]), text(after[gpu])];
    return `${gpuName(gpu)}: ${from === to ? `stays on ${to}` : `from ${from} to ${to}`}`;
  });
  return confirm([question, ...lines].join("\n"));
}

/** A form that makes a name point to the book that `shown` gives. */
export function nameForm(shown) {
  const outcome = status();
  const input = html("input", { required: "", maxlength: 64, pattern: "[\\w.\\-]*\\w[\\w.\\-]*", placeholder: "prod" });
  async function point() {
    const [name, { id, gpu }, shelf] = [input.value, shown(), await getShelf()];
    const now = shelf.held(name);
    const moves = Object.keys(now).length && now[gpu] !== id;
    if (moves && !agrees(`Move "${name}"?`, shelf, name, { ...now, [gpu]: id })) return;
    await call("PUT", namePath(name), { book: id });
    return `"${name}" points here.`;
  }
  const submit = action(outcome, point);
  return html("form", { class: "heading", submit }, field("Name", input), html("button", {}, "Point it here"), outcome);
}

function nameButtons({ name, book }, outcome) {
  async function moveBack() {
    const [{ earlier }, shelf] = await Promise.all([get(namePath(name), { limit: 1 }), getShelf()]);
    if (!earlier) throw new Error(`"${name}" has no earlier book to go back to.`);
    if (!agrees(`Move "${name}" back?`, shelf, name, earlier)) return;
    const { books } = await call("POST", `${namePath(name)}/back`);
    return `"${name}" points to ${Object.values(books).join(" and ")}.`;
  }
  async function remove() {
    if (!agrees(`Remove "${name}"? Servers that use it will not start.`, await getShelf(), name, {})) return;
    await call("DELETE", namePath(name));
    return [`"${name}" is removed. `, link(href(`books/${name}`), "Its history"), " can bring it back."];
  }
  return [button("Move back", action(outcome, moveBack)), " ", book && button("Remove", action(outcome, remove))];
}

export function namesCard() {
  const [list, outcome] = [html("div"), status()];
  const columns = [
    { title: "Name", cell: ({ name }) => link(href(`books/${name}`), html("b", {}, name)) },
    { title: "Books", cell: ({ books }) => bookLinks(books) },
    { title: "Moved", cell: ({ moved_at }) => moment(moved_at) },
    { title: "", cell: (each) => nameButtons(each, outcome) },
  ];

  async function refresh() {
    const { names } = await get("v1/names");
    show(list, names.length ? table(columns, names) : empty("No names yet. A book's page gives it one, such as prod."));
  }

  return { element: card("Names", list, outcome), refresh };
}

export function historyCard(name) {
  const [buttons, list, outcome, paging] = [heading(), html("div"), status(), pages(20)];
  const columns = [
    { title: "When", cell: ({ moved_at }) => moment(moved_at) },
    { title: "Move", cell: (move) => ACTIONS[move.action] },
    { title: "Books after it", cell: ({ books }) => bookLinks(books) },
  ];

  async function refresh() {
    const reply = await get(namePath(name), paging.query);
    show(buttons, nameButtons(reply, outcome));
    show(list, table(columns, reply.history));
    paging.draw(reply.total);
  }

  return { element: card(`History of "${name}"`, buttons, outcome, list, paging.element), refresh };
}
