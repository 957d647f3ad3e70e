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
  let changes = 0;

  function toggle({ id, kind, name, results, withdrawn_at }) {
    const verb = withdrawn_at ? "Restore" : "Withdraw";
    async function change() {
      if (!confirm(`${verb} the ${plural(results, "result")} of the ${kind} "${name || id}"?`)) return;
      await call(withdrawn_at ? "DELETE" : "PUT", `v1/additions/${id}/withdrawal`);
      changes++;
    }
    return button(verb, action(outcome, change));
  }

  const columns = [
    {
      title: "From",
      cell: (each) => [`${each.kind} `, origin(each), each.withdrawn_at && [" ", badge("failed", "withdrawn")]],
    },
    { title: "Results", number: true, cell: ({ results }) => count(results) },
    { title: "Added", cell: ({ created_at }) => moment(created_at) },
    { title: "", cell: toggle },
  ];
  const load = loader(({ additions, total }) => {
    show(list, additions.length ? table(columns, additions) : empty("Nothing yet."));
    paging.draw(total);
  });
  const refresh = () => load("v1/additions", paging.query, `${service.results} ${changes}`);
  return { element: card("What has added results", list, paging.element, outcome), refresh };
}
