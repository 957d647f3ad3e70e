// The imports, jobs and uploads that have added results to the live book, each of which can be withdrawn.

import { href } from "../lib/address.js";
import { action, call, loader, service } from "../lib/api.js";
import { badge, button, card, empty, html, link, show, status, table } from "../lib/dom.js";
import { count, moment, plural } from "../lib/format.js";
import { pages } from "../lib/pages.js";

const PAGES = { job: "jobs", import: "books" };

function origin({ id, kind, name }) {
  return kind in PAGES ? link(href(`${PAGES[kind]}/${id}`), name || id) : name || id;
}

export function additionsCard() {
  const [list, outcome, paging] = [html("div"), status(), pages(20)];
  const withMisses = html("input", { type: "checkbox", change: () => paging.restart() });
  let [changes, anyOpen] = [0, false];
  const size = ({ problems, results }) => problems ?? results;

  function toggle(addition) {
    const { id, kind, name, open, withdrawn_at } = addition;
    if (open) return badge("running", "open");
    const verb = withdrawn_at ? "Restore" : "Withdraw";
    async function change() {
      if (!confirm(`${verb} the ${plural(size(addition), "result")} of the ${kind} "${name || id}"?`)) return;
      await call(withdrawn_at ? "DELETE" : "PUT", `v1/additions/${id}/withdrawal`);
      changes++;
    }
    return Object.assign(button(verb, action(outcome, change)), { title: `${verb} ${id}` });
  }

  const columns = [
    {
      title: "From",
      cell: (each) => [`${each.kind} `, origin(each), each.withdrawn_at && [" ", badge("failed", "withdrawn")]],
    },
    { title: "Results", number: true, cell: (each) => count(size(each)) },
    { title: "Added", cell: ({ created_at }) => moment(created_at) },
    { title: "", cell: toggle },
  ];
  const load = loader(({ additions, total }) => {
    show(list, additions.length ? table(columns, additions) : empty("Nothing yet."));
    paging.draw(total);
    anyOpen = additions.some(({ open }) => open);
  });
  // Counting a large import's results is slow, so the list is asked for only when it may have changed.
  const version = () => `${service.results} ${changes} ${anyOpen && Date.now()}`;
  const refresh = () => load("v1/additions", { ...paging.query, misses: String(withMisses.checked) }, version());
  const choice = html("label", {}, withMisses, " Also the jobs for misses");
  return { element: card("What has added results", choice, list, paging.element, outcome), refresh };
}
