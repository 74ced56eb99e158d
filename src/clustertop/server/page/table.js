// A table of the API's. The server searches, sorts and pages it, so its size does not matter here.

import { useApi } from "./data.js";
import { NONE, amount, number } from "./format.js";
import { html } from "./lib.js";
import { Answer, Badge, Select } from "./parts.js";
import { change, filter, route } from "./route.js";

const PAGE_ROWS = 100;

export const CLUSTER = {
  sort: "cluster",
  title: "Cluster",
  cell(row, { clusters }) {
    const stale = clusters.some((each) => each.cluster === row.cluster && each.status === "stale");
    return html`${row.cluster}${stale && html` <${Badge} state="stale" />`}`;
  },
  wanted: (data) => data.clusters.length > 1,
};

export const figure = (sort, title, key = "count") =>
  ({ sort, title, numeric: true, cell: (row) => (row[sort] === 0 ? NONE : amount(key, row[sort])) });

/**
 * Rows come from each cluster's `kind`. With `unsure`, some may be missing even from a cluster that lists those.
 * A column has a `title` and a `cell(row, data)`, and may have `sort`, `numeric`, `style` and `wanted(data)`.
 */
export function Table({ kind, name, columns, params, keyOf, empty, unsure }) {
  const { cluster, search, sort, offset } = route.use().params;
  const answer = useApi(`api/v1/${name}`, { ...params, cluster, search, sort, offset, limit: PAGE_ROWS });
  return html`<${Answer} of=${answer}>${(data) => {
    const shown = columns.filter((column) => column.wanted?.(data) ?? true);
    const blind = (each) => each.unlisted.includes(kind);
    if (!data.total && data.clusters.every(blind)) return html`<p class="empty card">The ${kind} are not known.</p>`;
    const partly = unsure || data.clusters.some((each) => each.status !== "ok" || blind(each));
    if (!data.total) return html`<p class="empty card">${search ? "Nothing matches this search" : empty}${partly ? ", in what could be read" : ""}.</p>`;
    return html`<${SortSelect} columns=${shown} />
      <div class="card table-card">
        <table class="rows" aria-label=${name}>
          <thead><tr>${shown.map((column) => html`<${Header} key=${column.title} column=${column} sort=${sort} />`)}</tr></thead>
          <tbody>${data.rows.map((row) => html`<tr key=${JSON.stringify([row.cluster, ...keyOf(row)])}>${shown.map((column) => cell(column, row, data))}</tr>`)}</tbody>
        </table>
      </div>
      <${Pager} ...${data} />`;
  }}<//>`;
}

function cell(column, row, data) {
  const content = column.cell(row, data);
  const classes = [column.numeric && "numeric", column.style, content === NONE && "nothing"];
  return html`<td class=${classes.filter(Boolean).join(" ")} data-title=${column.title}>${content}</td>`;
}

function Header({ column, sort }) {
  const [first, then] = column.numeric ? [`-${column.sort}`, column.sort] : [column.sort, `-${column.sort}`];
  const direction = column.sort && { [column.sort]: "ascending", [`-${column.sort}`]: "descending" }[sort];
  const next = sort === first ? then : sort === then ? null : first;
  return html`<th scope="col" class="${column.numeric ? "numeric" : ""} ${column.style ?? ""}" aria-sort=${direction}>
    ${column.sort ? html`<button type="button" onClick=${() => filter({ sort: next })}>${column.title}</button>` : column.title}
  </th>`;
}

/** For a phone, where rows are cards and have no header. */
function SortSelect({ columns }) {
  const options = columns.filter((each) => each.sort).map((each) => [(each.numeric ? "-" : "") + each.sort, `Sort by: ${each.title}`]);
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
