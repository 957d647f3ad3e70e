// Builds elements. Strings only ever become text nodes or attribute values, so nobody's text is read as markup.

const CONTROLS = "a, button, input, select, summary";

export const byId = (id) => document.getElementById(id);

const present = (value) => value !== null && value !== undefined && value !== false;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (present(value)) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => present(child) && child !== ""));
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const badge = (kind, text = kind) => html("span", { class: `badge ${kind}` }, text);
export const button = (text, click) => html("button", { type: "button", click }, text);
export const empty = (...text) => html("p", { class: "empty" }, text);
export const field = (label, control) => html("label", { class: "field" }, html("span", {}, label), control);
export const heading = (...children) => html("div", { class: "heading" }, children);
export const link = (href, ...text) => html("a", { href }, text);
export const note = (...text) => html("p", { class: "note" }, text);
export const stack = (...children) => html("div", { class: "stack" }, children);
export const status = () => html("p", { role: "status" });
export const card = (title, ...children) =>
  html("section", { class: "card stack" }, title && html("h2", {}, title), children);

/** Large figures, each a value over its label. */
export const figures = (...pairs) =>
  html(
    "div",
    { class: "figures" },
    pairs.map(([value, label]) => html("p", {}, html("b", {}, value), label)),
  );

export function bar(share, kind = "") {
  const filled = html("div", { class: kind });
  filled.style.width = `${(100 * share).toFixed(1)}%`;
  return html("div", { class: "bar" }, filled);
}

/** Gives a `select` these values. It keeps its choice unless told another, and else takes the first. */
export function offer(select, values, label = String, chosen = select.value) {
  show(
    select,
    values.map((value) => html("option", { value }, label(value))),
  );
  const index = Math.max(0, values.map(String).indexOf(String(chosen)));
  if (select.selectedIndex !== index) select.selectedIndex = index;
}

/** Each column has a `title`, a `cell` function of the row and, if it is aligned right, `number`. */
export function table(columns, rows, rowClass = () => null) {
  const cell = (tag, { title, number }, content) =>
    html(tag, { class: number && "number", "data-title": title || null }, content);
  const titles = columns.map((column) => cell("th", column, column.title));
  const cells = (row) => columns.map((column) => cell("td", column, column.cell(row)));
  const body = rows.map((row) => html("tr", { class: rowClass(row) }, cells(row)));
  return html("table", {}, html("thead", {}, html("tr", {}, titles)), html("tbody", {}, body));
}

/** What tells a control from its neighbours, though its words may change: where it, or its row, links to. */
const placeOf = (control) => `${control.tagName} ${control.href ?? control.closest("tr")?.querySelector("a")?.href}`;

/** Leaves a node that would look the same alone, and else keeps the focus, so that polling gets in nobody's way. */
export function show(node, ...children) {
  const next = fill(node.cloneNode(), {}, children);
  if (next.isEqualNode(node)) return;
  const [old, focused] = [[...node.querySelectorAll(CONTROLS)], document.activeElement];
  node.replaceChildren(...next.childNodes);
  if (!old.includes(focused)) return;
  const fresh = [...node.querySelectorAll(CONTROLS)];
  const alike = (controls) => controls.filter((each) => placeOf(each) === placeOf(focused));
  const heir = alike(fresh)[alike(old).indexOf(focused)] ?? fresh[old.indexOf(focused)] ?? fresh.at(-1);
  (heir ?? byId("view")).focus({ preventScroll: true });
}
