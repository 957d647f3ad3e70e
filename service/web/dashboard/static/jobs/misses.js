// What callers asked for most often and got no measured config for.

import { empty, note, table } from "../lib/dom.js";
import { count, shapeName, target } from "../lib/format.js";

const COLUMNS = [
  { title: "Problem", cell: (miss) => [shapeName(miss), note(target(miss))] },
  { title: "Count", number: true, cell: (miss) => count(miss.count) },
];

export const missTable = (misses) =>
  misses.length ? table(COLUMNS, misses) : empty("No lookup is waiting for a measured config.");
