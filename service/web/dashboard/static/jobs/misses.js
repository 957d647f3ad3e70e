// What callers asked for most often and got no measured config for.

import { href } from "../lib/address.js";
import { empty, link, note, table } from "../lib/dom.js";
import { count, shapeName, target } from "../lib/format.js";

const why = ({ reason, job_id }) => ["Not measured: ", job_id ? link(href(`jobs/${job_id}`), reason) : reason];

const COLUMNS = [
  { title: "Problem", cell: (miss) => [shapeName(miss), note(target(miss)), note(why(miss))] },
  { title: "Count", number: true, cell: (miss) => count(miss.count) },
];

export const missTable = (misses) =>
  misses.length ? table(COLUMNS, misses) : empty("No lookup is waiting for a measured config.");
