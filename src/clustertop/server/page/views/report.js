// The report of a period: each cluster's main figures, and who held what.

import { useApi } from "../data.js";
import { html } from "../lib.js";
import { Answer, ClusterSelect, Download, Heading, Message, Spare, Toolbar, Warnings } from "../parts.js";
import { PeriodPicker, periodIn } from "../past.js";
import { PlainTable, Rows, SortSelect, addressOf } from "../table.js";
import { Choices, Tools, controlled } from "./tables.js";

export function Report({ view, fleet, params }) {
  const asked = { ...controlled(view, params), ...periodIn(params), cluster: params.cluster, sort: params.sort };
  const answer = useApi("page/report", asked, { isSlow: true }), firstTable = answer.data?.sections.find(({ table }) => table)?.table;
  return html`
    <${Heading} title=${view.title} about=${view.about}>${answer.data && html`<${Download} view=${view} params=${asked} />`}<//>
    <${PeriodPicker} usual=${view.usual_period} period=${answer.data?.period}><${Choices} view=${view} params=${params} /><//>
    <${Toolbar}>
      <${Spare} name="cluster"><${ClusterSelect} fleet=${fleet} /><//><${Tools} view=${view} fleet=${fleet} params=${params} />
      <${Spare} name="sort"><${SortSelect} columns=${firstTable?.columns} /><//>
    <//>
    <${Answer} of=${answer}>${({ sections, empty }) => (empty ? html`<p class="empty card"><${Message} text=${empty} /></p>`
      : sections.map((section) => html`<${Section} key=${section.cluster} ...${section} sort=${params.sort} />`))}
    <//>`;
}

const Section = ({ cluster, warnings, figures, jobs_link, uses, sentences, table, basis, sort }) => html`<section class="part" data-cluster=${cluster}>
  <h2>${cluster}</h2>
  <${Warnings} texts=${warnings} />
  ${figures.length > 0 && html`<div class="card totals">${figures.map(([title, value, note]) => html`
    <div class="total"><h3>${title}</h3><p class="big"><b class="neutral">${title === "Jobs" && jobs_link ? html`<a href=${addressOf(jobs_link, cluster)}>${value}</a>` : value}</b></p>
      <p class="under">${note}</p></div>`)}
  </div>`}
  ${sentences.length > 0 && html`<ul>${sentences.map((text) => html`<li>${text}</li>`)}</ul>`}
  ${table && html`<${Rows} name="Report of ${cluster}" data=${table} sort=${sort} />`}
  ${uses && html`<div class="card places uses">${uses.caption && html`<p class="dim">${uses.caption}:</p>`}
    <div class="scroll" role="group" aria-label="Use of ${cluster}" tabindex="0"><${PlainTable} label="Use of ${cluster}" ...${uses} /></div></div>`}
  ${basis && html`<p class="warnings">${basis}</p>`}
</section>`;
