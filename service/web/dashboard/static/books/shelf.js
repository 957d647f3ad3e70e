// The published books and their names, as the service has them now.

import { get } from "../lib/api.js";
import { gpuName } from "../lib/format.js";

export const namePath = (name) => `v1/names/${encodeURIComponent(name)}`;

export const isId = (text) => /^[0-9a-f]{16}$/.test(text);

export async function getShelf() {
  const [{ names }, { books, total }] = await Promise.all([get("v1/names"), get("v1/books", { limit: 200 })]);
  for (let offset = 200; offset < total; offset += 200) {
    books.push(...(await get("v1/books", { limit: 200, offset })).books);
  }
  const find = (id) => books.find((book) => book.id === id);
  const held = (name) => names.find((each) => each.name === name)?.books ?? {};
  return {
    books,
    find,
    held,
    /** The id that a name stands for now. An id, `live` and an unknown name stay as they are. */
    resolve: (given, gpu) => held(given)[gpu] ?? Object.values(held(given))[0] ?? given,
    label(id) {
      const { name, names = [], gpu } = find(id) ?? {};
      return id === "live" ? "The live book" : [id, name, ...names, gpu && gpuName(gpu)].filter(Boolean).join(" · ");
    },
  };
}
