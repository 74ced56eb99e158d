// The view and all its settings are in the URL's fragment, so a link, a reload and Back keep the reader's place.

import { shared } from "./lib.js";

function parse() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view: view || "overview", params: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = shared(parse());
addEventListener("hashchange", () => route.set(parse()));

export function queryOf(params) {
  const given = Object.entries(params).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/** A link from the past leads to the same moment, unless it names another. */
export const linkTo = (view, params = {}) => `#/${view}${queryOf({ at: route.get().params.at, ...params })}`;

/** This view, with some settings changed. */
export const linkWith = (changes) => linkTo(route.get().view, { ...route.get().params, ...changes });

const NO_PANEL = { node: null, job: null, in: null };
export const nodeLink = (cluster, node) => linkWith({ ...NO_PANEL, node, in: cluster });
export const jobLink = (cluster, job) => linkWith({ ...NO_PANEL, job, in: cluster });
export const closePanel = () => change(NO_PANEL);

/** With `replace`, it adds no step to the history, as suits typing. */
export function change(changes, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", linkWith(changes));
  route.set(parse());
}

export const filter = (changes, replace) => change({ ...changes, offset: null }, replace);
