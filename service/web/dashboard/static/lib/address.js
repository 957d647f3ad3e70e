// The address after the `#`: a view's path, and a query with what is chosen in it.

import { KEY } from "./key.js";

export function address() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)/);
  return { path: path || "models", query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Without the fields that are empty. */
export const queryText = (fields) => `${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;

export const href = (path, query = {}) => `#/${path}${queryText(query) && `?${queryText(query)}`}`;

export const goTo = (path, query) => location.assign(href(path, query));

/** Changes part of the query. Back undoes that, unless it is one of many `small` steps. */
export function choose(changes, small = false) {
  const { path, query } = address();
  location[small ? "replace" : "assign"](href(path, { ...query, ...changes }));
}

/** The fields that name a weight shape. */
export const shapeOf = (fields) =>
  Object.fromEntries(KEY.filter((name) => name !== "m" && fields[name]).map((name) => [name, String(fields[name])]));

export const curveHref = (key, source) => href("results", { source, ...shapeOf(key), m: key.m });
