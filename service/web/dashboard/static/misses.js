// What callers asked for most often and got no measured config for.

import { get } from "./api.js";
import { byId, empty, html, show, table } from "./dom.js";
import { count, sizes, target } from "./format.js";

const COLUMNS = [
  { title: "Problem", cell: (miss) => `${miss.op} ${sizes(miss)}` },
  { title: "Target", cell: (miss) => html("span", { class: "note" }, target(miss)) },
  { title: "Count", number: true, cell: (miss) => count(miss.count) },
];

export async function showMisses() {
  const { misses } = await get("v1/misses", { limit: 10 });
  show(
    byId("miss-list"),
    misses.length ? table(COLUMNS, misses) : empty("No lookup is waiting for a measured config."),
  );
}
