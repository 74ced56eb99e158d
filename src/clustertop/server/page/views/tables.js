// The view of any table in the catalog: its heading, its filters, its rows, and what must be said beside them.

import { useApi } from "../data.js";
import { capital } from "../format.js";
import { html } from "../lib.js";
import { Answer, Check, ClusterSelect, Download, Heading, Message, ModelSelect, Outages, Search, Select, Sentences, Spare, Switch, Toolbar, Warnings } from "../parts.js";
import { PeriodPicker, periodIn } from "../past.js";
import { filter } from "../route.js";
import { PAGE_ROWS, SortSelect, Table } from "../table.js";

/** A choice among more than this is a list that drops down, and not a row of buttons. */
const MOST_BUTTONS = 6;

export const controlled = (view, params) => Object.fromEntries(view.controls.map(({ name }) => [name, params[name]]));
export const staleIn = (fleet) => fleet.clusters.filter((card) => card.status === "stale").map((card) => card.cluster);

/** With `totals`, a view sums up its rows above them itself. */
export function TableView({ view, fleet, params, about = view.about, totals }) {
  const { cluster, search, sort = view.usualSort, offset, wide } = params, isPast = view.is_past;
  const asked = { ...controlled(view, params), ...(isPast && periodIn(params)), cluster, search, sort };
  const isBlank = view.prompt && !Object.values(controlled(view, params)).some(Boolean);
  const answer = useApi(!isBlank && `page/tables/${view.name}`, { ...asked, offset, wide, limit: PAGE_ROWS }, { isSlow: isPast });
  return html`
    <${Heading} title=${view.title} about=${about}><div class="switches">
      <${Choices} view=${view} params=${params} />${answer.data && html`<${Download} view=${view} params=${asked} />`}
    </div><//>
    ${isPast && html`<${PeriodPicker} usual=${view.usual_period} period=${answer.data?.period} />`}
    ${totals}
    <${Toolbar}>
      <${Search} label=${view.searchLabel ?? `Search ${view.title.toLowerCase()}`} /><${Spare} name="cluster"><${ClusterSelect} fleet=${fleet} /><//>
      <${Tools} view=${view} fleet=${fleet} params=${params} />
      ${view.has_more_columns && html`<${Spare} name="wide"><${Check} name="wide" label="All columns" /><//>`}
      <${Spare} name="sort"><${SortSelect} columns=${answer.data?.columns} /><//>
    <//>
    ${!isPast && html`<${Outages} fleet=${fleet} cluster=${cluster} kind=${view.lists} tellsWarnings />`}
    ${isBlank ? html`<p class="empty card">${view.prompt}</p>` : html`<${Answer} of=${answer}>${(data) => html`
      <${Listing} name=${view.title} data=${data} sort=${sort} stale=${isPast ? [] : staleIn(fleet)} />`}<//>`}`;
}

/** A table with what must be said beside it. `Draw` draws its rows. */
export const Listing = ({ data, Draw = Table, ...rest }) => html`
  <${Warnings} texts=${data.warnings} />
  ${data.empty ? html`<p class="empty card"><${Message} text=${data.empty} namesFields /></p>` : html`<${Draw} data=${data} ...${rest} />`}
  ${data.footnotes.length > 0 && html`<div class="warnings"><${Sentences} texts=${data.footnotes} /></div>`}`;

const isButtons = (control) => control.kind === "choice" && control.choices.length <= MOST_BUTTONS;
const optionsOf = ({ choices }) => choices.map((choice) => [choice, capital(choice).replaceAll("_", " ")]);

export const Choices = ({ view, params }) => view.controls.filter(isButtons).map((control) => html`
  <${Switch} key=${control.name} name=${control.name} label=${control.help} value=${params[control.name] || (control.default ?? "")}
    options=${control.default ? optionsOf(control) : [["", control.without], ...optionsOf(control)]} />`);

const LABEL = "label:";

const ByLabel = ({ by }) => html`<${Spare} isShown=${by.startsWith(LABEL)}><label class="setting">Add up by label
  <input key=${by} defaultValue=${by.startsWith(LABEL) ? by.slice(LABEL.length) : ""} placeholder="e.g. team" maxlength="200"
    onChange=${({ target }) => filter({ by: target.value.trim() && LABEL + target.value.trim() })} /></label><//>`;

/** A view's `mainField` is what it is about, so that is never folded away. */
export const Tools = ({ view, fleet, params }) => html`
  ${view.controls.filter((control) => !isButtons(control)).map((control) => html`
    <${Spare} key=${control.name} isShown=${Boolean(params[control.name]) || control.name === view.mainField}>
      <${Tool} control=${control} fleet=${fleet} params=${params} />
    <//>`)}
  ${view.controls.some(({ name }) => name === "by") && html`<${ByLabel} by=${params.by ?? ""} />`}`;

function Tool({ control, fleet, params }) {
  const { name, kind, help, label } = control;
  if (kind === "model") return html`<${ModelSelect} fleet=${fleet} name=${name} />`;
  if (kind === "switch") return html`<${Check} name=${name} label=${help} />`;
  if (kind === "choice") return html`<${Select} name=${name} label=${label} options=${[["", `Any ${name}`], ...optionsOf(control)]} />`;
  if (kind === "from_link") {
    return params[name] && html`<button type="button" class="chosen" aria-label="Clear the filter ${label}: ${params[name]}"
      onClick=${() => filter({ [name]: null })}>${label}: <b class="clip">${params[name]}</b> ×</button>`;
  }
  // The field belongs to the browser until it is sent, so that a refresh cannot undo typing.
  return html`<label class="setting" title=${help}>${label}
    <input key=${params[name]} defaultValue=${params[name] ?? ""} placeholder=${control.default} maxlength="200"
      onChange=${({ target }) => filter({ [name]: target.value })} /></label>`;
}
