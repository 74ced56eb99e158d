// The views, in the catalog's sections. A table needs nothing here; a question appears only if it has a view of its own.

import { SECTIONS as CATALOG } from "../catalog.js";
import { Fit } from "./fit.js";
import { History } from "./history.js";
import { NodeMap } from "./map.js";
import { Overview } from "./overview.js";
import { Problems } from "./problems.js";
import { Report } from "./report.js";
import { TableView } from "./tables.js";

const SPECIAL = {
  summary: { name: "overview", title: "Overview", View: Overview },
  nodes: { View: NodeMap },
  problems: { View: Problems },
  fit: { title: "Where can I run?", View: Fit },
  history: { View: History },
  events: { usualSort: "-at" },
  report: { View: Report },
};

const drawable = (views) =>
  views.filter((view) => view.lists || SPECIAL[view.name]).map((view) => ({ ...view, View: TableView, ...SPECIAL[view.name] }));

export const SECTIONS = CATALOG.map((section) => ({ ...section, views: drawable(section.views) })).filter(({ views }) => views.length);
export const VIEWS = SECTIONS.flatMap((section) => section.views);
