// Any table of the catalog. The server searches, sorts and pages it and sends finished cells, so this only draws them.

import { NONE, UNKNOWN, fullModelName, grouped, moment, number, shortModel } from "./format.js";
import { Icon } from "./icons.js";
import { html } from "./lib.js";
import { Badge, Marked, Select } from "./parts.js";
import { change, filter, jobLink, linkTo, nodeLink, route } from "./route.js";

export const PAGE_ROWS = 100;
/** How the server writes a cell that has nothing to say. */
const BLANKS = ["", "-"];
/** Text of more letters than this is a sentence or a list, which wraps instead of being cut. */
const LONGEST_NAME = 18;
const LONGEST_ID = 36;
const LONGEST_UNCUT = 14;
const LONGEST_UNBROKEN_ID = 19;
/** Badges that say nothing without their column's title. */
const ANSWERS = ["yes", "no", "unknown", "not_needed"];

export const Table = (props) => html`<${Rows} ...${props} /><${Pager} ...${props.data} />`;

/** `stale` has the names of the clusters whose rows are marked as such. With `isFixed`, the headers do not sort. */
export function Rows({ name, data: { columns, rows }, sort, stale = [], isFixed }) {
  const longestGauge = Math.max(0, ...rows.flatMap((row) => [row, ...row.parts]).flatMap((row) => row.cells.map((cell) => cell.gauge ?? 0)));
  const table = { stale, longestGauge }, across = columns.filter((column) => column.role !== "remark");
  const isGrouped = columns.some((column) => column.is_of_group), groups = rows.filter((row) => row.parts.length > 1).map((row) => row.key);
  const open = openGroups(groups);
  function drawWithParts(row, position) {
    const repeats = isGrouped && rows[position - 1]?.cells[0].text === row.cells[0].text;
    return [draw(row, repeats), ...(open.includes(row.key) ? row.parts.map((part) => draw(part, true)) : [])].flat();
  }
  function draw(row, repeats) {
    const fold = row.parts.length > 1 && html`<${Fold} label="Models and clusters of ${row.cells[0].text}" keys=${[row.key]} open=${open} />`;
    const pairs = row.cells.map((cell, index) => [columns[index], cell]);
    const remarks = pairs.filter(([column, cell]) => column.role === "remark" && !BLANKS.includes(cell.text ?? ""));
    return html`<tr key=${row.key} class=${repeats ? "repeats" : null}>${pairs.map(([column, cell]) => column.role !== "remark" && cell.columns !== 0 && drawCell(column, cell, row, table, column.role === "lead" && fold))}</tr>
      ${remarks.length > 0 && html`<tr key="${row.key} remarks" class="remarks"><td class="bare" colspan=${across.length}>${remarks.map(([column, cell]) => html`
        <p class="for-${column.key}"><span class="dim">${column.title}:</span> <span class="tone-${cell.tone ?? "plain"}"><${Marked} text=${cell.text} /></span></p>`)}</td></tr>`}`;
  }
  return html`<div class="card table-card" role="group" aria-label=${name} tabindex=${isFixed ? 0 : null}>
    <table class=${groups.length ? "rows foldable" : "rows"} aria-label=${name}>
      <thead><tr>${across.map((column) => html`<${Header} key=${column.key} column=${column} sort=${sort} isFixed=${isFixed}>
        ${column.role === "lead" && groups.length > 0 && html`<${Fold} label="Models and clusters of all" keys=${groups} open=${open} />`}<//>`)}</tr></thead>
      <tbody>${rows.flatMap(drawWithParts)}</tbody>
    </table>
  </div>`;
}

/** The open rows are in the URL, so Back from a figure's jobs finds them open. A key is JSON, and so has no line break. */
function openGroups(groups) {
  const { open = "" } = route.get().params;
  return open === "all" ? groups : open.split("\n").filter((key) => groups.includes(key));
}

function Fold({ label, keys, open }) {
  const isOpen = keys.every((key) => open.includes(key));
  const after = isOpen ? open.filter((key) => !keys.includes(key)) : [...open, ...keys];
  return html`<button type="button" class="fold" aria-label=${label} title=${label} aria-expanded=${isOpen}
    onClick=${() => change({ open: !isOpen && keys.length > 1 ? "all" : after.join("\n") }, true)}><${Icon} name="unfold" /></button>`;
}

const classesOf = ({ key, role, numeric, is_of_group }) =>
  [numeric && "numeric", is_of_group && "of-group", { lead: "lead", badge: "state", gauge: `gauge for-${key}` }[role]].filter(Boolean);

function drawCell(column, cell, row, table, fold) {
  const content = contentOf(column, cell, row, table);
  const wraps = (cell.devices ?? cell.jobs)?.length > 1 || (column.role === "text" && !cell.devices && !cell.link && isProse(cell.text));
  const mayShrink = column.role === "text" && !wraps && !cell.devices && !cell.resource && !cell.time && cell.text?.length > LONGEST_UNCUT;
  const isLongId = column.role === "lead" && cell.text?.length > LONGEST_UNBROKEN_ID;
  const classes = [...classesOf(column), wraps && "prose", isLongId && "breaks", cell.asks_why && "bare", ANSWERS.includes(cell.badge) && "titled", content === NONE && "nothing"];
  if (!cell.badge && !cell.devices && !cell.link && cell.tone) classes.push(`tone-${cell.tone}`);
  return html`<td class=${classes.filter(Boolean).join(" ")} data-title=${column.title} colspan=${cell.columns}>${fold}${mayShrink ? html`<span class="shrinks">${content}</span>` : content}</td>`;
}

const isProse = (text = "") => text.length > LONGEST_NAME && text.includes(" ");

function contentOf(column, cell, { cluster, parts }, { stale, longestGauge }) {
  const text = cell.text ?? "", href = cell.link && addressOf(cell.link, cluster);
  if (column.role === "cluster") {
    const names = [...new Set([cluster, ...parts.map((part) => part.cluster)])].sort();
    return html`${names.length > 2 ? `${names.length} clusters` : names.join(", ")}${names.some((name) => stale.includes(name)) && html` <${Badge} state="stale" />`}`;
  }
  if (cell.badge) return html`<${Badge} state=${cell.badge} text=${text.replaceAll("_", " ")} tone=${cell.tone === "dim" ? "plain" : null} />`;
  const linked = (content) => (href ? html`<a class="figure" href=${href}>${content}</a>` : content);
  if (cell.devices) return linked(html`<${Devices} devices=${cell.devices} />`);
  if (cell.jobs) return html`<${Jobs} cluster=${cluster} ids=${cell.jobs} further=${cell.further} />`;
  if (cell.resource) return fullModelName(cell.resource);
  if (cell.time) return moment(cell.time);
  if (cell.gauge) return html`${linked(grouped(text))}<span><i style=${{ width: `${(100 * cell.gauge) / longestGauge}%` }} /></span>`;
  if (cell.asks_why) return html`<a class="clip" href=${href} title=${text}>Why? <span class="dim">${BLANKS.includes(text) ? "" : text}</span></a>`;
  if (BLANKS.includes(text)) return NONE;
  if (column.numeric) return linked(grouped(text) + (column.unit && text !== UNKNOWN ? `\u00a0${column.unit}` : ""));
  if (href) return html`<span class="clip" title=${text}><a href=${href}>${shortened(text)}</a>${cell.further > 0 && ` +${number(cell.further)}`}</span>`;
  return isProse(text) ? text : html`<span class="clip" title=${text}>${text}</span>`;
}

/** A long id loses its middle, because ids such as those of Mesos differ only at the end. */
const shortened = (text) => (text.length > LONGEST_ID ? `${text.slice(0, 12)}…${text.slice(13 - LONGEST_ID)}` : text);

export function addressOf({ view, parameters, keeps, all_clusters }, cluster) {
  if (view === "node") return nodeLink(cluster, parameters.name);
  if (view === "job") return jobLink(cluster, parameters.id);
  const { params } = route.get(), kept = Object.fromEntries(keeps.map((name) => [name, params[name]]));
  return linkTo(view, { cluster: all_clusters ? params.cluster : cluster, ...kept, ...parameters });
}

/** An id is often a bare number, which would pass for a count. */
export const Jobs = ({ cluster, ids, further }) => html`${ids.length > 1 ? "jobs" : "job"} ${ids.map((id, index) => html`
  ${index > 0 && ", "}<a href=${jobLink(cluster, id)}>${shortened(id)}</a>`)}${further > 0 && ` and ${number(further)} more`}`;

/** A table that the server has written in full, with a heading for each row. */
export const PlainTable = ({ label, columns, rows }) => html`<table class="plain written" aria-label=${label}>
  <thead><tr>${columns.map((title, index) => html`<th scope="col" class=${index ? "numeric" : ""}>${title}</th>`)}</tr></thead>
  <tbody>${rows.map(([name, ...figures]) => html`<tr><th scope="row">${name}</th>${figures.map((text) => html`<td class="numeric">${text}</td>`)}</tr>`)}</tbody>
</table>`;

function Devices({ devices }) {
  if (devices[0].total == null) return devices.map(({ count, resource }) => `${grouped(count)} × ${shortModel(resource)}`.replaceAll(" ", "\u00a0")).join(", ");
  return html`<span class="chips">${devices.map(({ count, total, resource, has_free }) => html`
    <span><span class=${has_free ? "has-free" : ""}>${grouped(count)}</span>/${grouped(total)} ${shortModel(resource)}</span>`)}</span>`;
}

function Header({ column, sort, isFixed, children }) {
  if (isFixed) return html`<th scope="col" class=${classesOf(column).join(" ")}>${column.title}</th>`;
  const ascending = column.key, descending = `-${column.key}`;
  const [first, second] = column.numeric ? [descending, ascending] : [ascending, descending];
  const direction = sort === ascending ? "ascending" : sort === descending ? "descending" : null;
  const next = sort === first ? second : sort === second ? null : first;
  return html`<th scope="col" class=${classesOf(column).join(" ")} aria-sort=${direction}>
    ${children}<button type="button" onClick=${() => filter({ sort: next })}>${column.title}</button>
  </th>`;
}

/** For a phone, where rows are cards and have no header. */
export function SortSelect({ columns = [] }) {
  const options = columns.map((column) => [(column.numeric ? "-" : "") + column.key, `Sort by: ${column.title}`]);
  return html`<div class="phone-sort"><${Select} name="sort" label="Sort" options=${[["", "Usual order"], ...options]} /></div>`;
}

function Pager({ total, offset, rows }) {
  function turn(to) {
    change({ offset: to || null });
    scrollTo(0, 0);
  }
  const range = rows.length ? `${number(offset + 1)}–${number(offset + rows.length)}` : "None here";
  return html`<div class="pager">
    <span role="status">${range} of ${number(total)}</span>
    ${(total > PAGE_ROWS || offset > 0) && html`
      <button type="button" disabled=${!offset} onClick=${() => turn(Math.max(0, Math.min(offset, total) - PAGE_ROWS))}>Previous</button>
      <button type="button" disabled=${offset + PAGE_ROWS >= total} onClick=${() => turn(offset + PAGE_ROWS)}>Next</button>`}
  </div>`;
}
