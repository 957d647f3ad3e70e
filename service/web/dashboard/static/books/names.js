// The names that point to books. A move changes what servers load at their next start, so it is confirmed first.

import { href } from "../lib/address.js";
import { action, call, get } from "../lib/api.js";
import { button, card, empty, field, html, link, show, status, table } from "../lib/dom.js";
import { moment } from "../lib/format.js";

/** A form that makes a name point to the book that `bookId` gives. */
export function nameForm(bookId) {
  const outcome = status();
  const input = html("input", { required: "", maxlength: 64, pattern: "[\\w.\\-]*\\w[\\w.\\-]*", placeholder: "prod" });
  async function point() {
    const [name, book] = [input.value, bookId()];
    const now = (await get("v1/names")).names.find((each) => each.name === name)?.book;
    if (now && now !== book && !confirm(`Move "${name}" from ${now} to ${book}?`)) return;
    await call("PUT", `v1/names/${encodeURIComponent(name)}`, { book });
    return `"${name}" points here.`;
  }
  const submit = action(outcome, point);
  return html("form", { class: "heading", submit }, field("Name", input), html("button", {}, "Point it here"), outcome);
}

export function namesCard() {
  const [list, outcome] = [html("div"), status()];

  function backButton(name) {
    async function moveBack() {
      if (!confirm(`Move "${name}" back to its earlier book?`)) return;
      return `"${name}" points to ${(await call("POST", `v1/names/${encodeURIComponent(name)}/back`)).book}.`;
    }
    return button("Move back", action(outcome, moveBack));
  }

  const columns = [
    { title: "Name", cell: ({ name }) => html("b", {}, name) },
    { title: "Book", cell: ({ book }) => (book ? link(href(`books/${book}`), html("code", {}, book)) : "removed") },
    { title: "Moved", cell: ({ moved_at }) => moment(moved_at) },
    { title: "", cell: ({ name }) => backButton(name) },
  ];

  async function refresh() {
    const { names } = await get("v1/names");
    show(list, names.length ? table(columns, names) : empty("No names yet. A book's page gives it one, such as prod."));
  }

  return { element: card("Names", list, outcome), refresh };
}
