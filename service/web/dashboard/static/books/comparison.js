// What changes for a server that goes from one book to another.

import { address, href } from "../lib/address.js";
import { loader, service } from "../lib/api.js";
import { card, figures, heading, html, link, note, show, stack, table } from "../lib/dom.js";
import { count, micros, ratio, shapeName, target } from "../lib/format.js";
import { getShelf } from "./shelf.js";

const MOST_ROWS = 50;
const KINDS = {
  slower: "Slower",
  faster: "Faster",
  removed: "Removed",
  added: "Added",
  changed: "Changed, and as fast",
};
const COLUMNS = [
  { title: "Problem", cell: ({ key }) => shapeName(key) },
  { title: "Target", cell: ({ key }) => note(target(key)) },
  { title: "Before", number: true, cell: ({ before }) => before && micros(before.time_us) },
  { title: "After", number: true, cell: ({ after }) => after && micros(after.time_us) },
  { title: "Speed-up", number: true, cell: ({ speedup }) => speedup && ratio(speedup) },
];

function changesCard(title, changes) {
  const rest = changes.length - MOST_ROWS;
  const more = rest > 0 && note(`and ${count(rest)} more, which tilebook books diff lists`);
  return changes.length > 0 && card(title, table(COLUMNS, changes.slice(0, MOST_ROWS)), more);
}

export function comparisonView(before, after) {
  const element = stack();
  let shelf = null;
  const load = loader((differences) => {
    const { query } = address();
    const named = (given, id) => link(href(`books/${given}`, query), shelf.label(given === "live" ? given : id));
    const swap = link(href(`books/${after}/diff/${before}`, query), "Swap");
    const counts = Object.keys(KINDS).map((kind) => [count(differences[kind].length), kind]);
    show(
      element,
      card(
        null,
        heading(html("h2", {}, "From ", named(before, differences.before), " to ", named(after, differences.after)), swap),
        figures(...counts, [count(differences.unchanged), "unchanged"]),
      ),
      Object.entries(KINDS).map(([kind, title]) => changesCard(title, differences[kind])),
    );
  });

  async function refresh() {
    shelf = await getShelf();
    const gpu = address().query.gpu ?? (shelf.find(before) ?? shelf.find(after) ?? shelf.find(shelf.resolve(before)))?.gpu;
    const pair = [before, after].map((given) => shelf.resolve(given, gpu));
    const version = [pair.includes("live") && service.results, ...pair.map(shelf.label)].join();
    await load(`v1/books/${pair.join("/diff/")}`, { gpu }, version);
  }

  return { title: "Compare books", element, refresh };
}
