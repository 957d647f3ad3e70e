// Builds elements. Strings only ever become text nodes or attribute values, so nobody's text is read as markup.

export const byId = (id) => document.getElementById(id);

const present = (child) => child !== null && child !== undefined && child !== false;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(present));
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const badge = (kind, text = kind) => html("span", { class: `badge ${kind}` }, text);

export const empty = (text) => html("p", { class: "empty" }, text);

/** Each column has a `title`, a `cell` function of the row and, if it is aligned right, `number`. */
export function table(columns, rows, rowClass = () => "") {
  const cells = (tag, content) =>
    columns.map((column) => html(tag, { class: column.number ? "number" : "" }, content(column)));
  return html(
    "table",
    {},
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        cells("th", (column) => column.title),
      ),
    ),
    html(
      "tbody",
      {},
      rows.map((row) =>
        html(
          "tr",
          { class: rowClass(row) },
          cells("td", (column) => column.cell(row)),
        ),
      ),
    ),
  );
}

/** Leaves a node that would look the same alone, so that polling does not clear what the user has selected in it. */
export function show(node, ...children) {
  const next = fill(node.cloneNode(), {}, children);
  if (!next.isEqualNode(node)) node.replaceChildren(...next.childNodes);
}
