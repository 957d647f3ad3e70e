// Lists that are longer than one reply.

import { service } from "./api.js";
import { button, html, note, show } from "./dom.js";
import { count } from "./format.js";

/** Gives the `query` of the page that is chosen, and an `element` that `draw` fills with the buttons to the others. */
export function pages(limit, back = "Newer", on = "Older") {
  const [query, element] = [{ limit, offset: 0 }, html("div", { class: "heading" })];
  function goTo(offset) {
    query.offset = Math.max(0, offset);
    service.dispatchEvent(new Event("changed"));
  }
  const step = (text, by) => button(text, () => goTo(query.offset + by));
  function draw(total) {
    const end = Math.min(query.offset + limit, total);
    element.hidden = total <= limit && !query.offset;
    show(
      element,
      note(`${count(Math.min(query.offset + 1, end))} to ${count(end)} of ${count(total)}`),
      query.offset > 0 && step(back, -limit),
      end < total && step(on, limit),
    );
  }
  return { query, element, draw, restart: () => goTo(0) };
}
