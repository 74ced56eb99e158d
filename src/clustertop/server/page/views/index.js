// The views, in the catalog's sections. A table needs nothing here; a question appears only if it has a view of its own.

import { SECTIONS as CATALOG } from "../catalog.js";
import { Fit } from "./fit.js";
import { History } from "./history.js";
import { NodeMap } from "./map.js";
import { Me } from "./me.js";
import { Overview } from "./overview.js";
import { Problems } from "./problems.js";
import { Report } from "./report.js";
import { TableView } from "./tables.js";
import { Backtest, When } from "./when.js";

const SPECIAL = {
  summary: { name: "overview", title: "Overview", View: Overview },
  nodes: { View: NodeMap },
  problems: { View: Problems },
  fit: { title: "Where can I run?", View: Fit, hasForm: true, asksWho: true },
  when: { title: "When will it start?", View: When, hasForm: true, asksWho: true },
  usually: { View: null }, // It is a part of the view above.
  backtest: { title: "Forecast accuracy", View: Backtest, usualSince: "30d" },
  limits: { mainField: "as", asksWho: true },
  "if-drained": { mainField: "name", searchLabel: "Search jobs", prompt: "Name the nodes, such as gpu-7 or gpu-*, to see which jobs draining them would hit." },
  history: { View: History },
  events: { usualSort: "-at" },
  runs: { usualSort: "-started_at" },
  report: { View: Report },
  me: { View: Me },
};

const drawable = (views) =>
  views.filter((view) => view.lists || SPECIAL[view.name]).map((view) => ({ ...view, View: TableView, ...SPECIAL[view.name] }))
    .filter((view) => view.View);

export const SECTIONS = CATALOG.map((section) => ({ ...section, views: drawable(section.views) })).filter(({ views }) => views.length);
export const VIEWS = SECTIONS.flatMap((section) => section.views);
