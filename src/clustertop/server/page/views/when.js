// "When will it start?": the plan and the forecast for a new job, and the hours of the week at which it usually has room.

import { useApi } from "../data.js";
import { capital, counted } from "../format.js";
import { html, useState } from "../lib.js";
import { Answer, Badge, ClusterSelect, Heading, Message, Sentences, Snippet, Warnings } from "../parts.js";
import { PeriodPicker, ZONE, periodIn } from "../past.js";
import { RequestView } from "../request.js";
import { change } from "../route.js";
import { PlainTable } from "../table.js";

const HOURS = Array.from({ length: 24 }, (_, hour) => String(hour).padStart(2, "0"));
const SHADES = [[0, "never"], [0.3, "30%"], [0.6, "60%"], [1, "always"], [null, "unknown"]];

export const When = (props) => html`<${RequestView} ...${props} action="Forecast" Outcome=${Outcome}
  prompt="Say what your job needs, to see where it would start soonest. For a job that already waits, open it under Jobs." />`;

function Outcome({ request, params }) {
  const answer = useApi("page/when", request);
  return html`<${Answer} of=${answer}>${(waits) => {
    const possible = waits.rows.filter((row) => row.outlook !== "never"), never = possible.length ? waits.rows.filter((row) => row.outlook === "never") : [];
    return html`<h2>A job with ${waits.request} starts</h2>
      ${(possible.length ? possible : waits.rows).map((row) => html`<${Wait} key=${row.where} row=${row} />`)}
      <${Alternatives} alternatives=${waits.alternatives} subject="It" /><${Advice} ...${waits} />
      ${never.length > 0 && html`<details><summary>${counted(never.length, "more place")}, where it never can</summary>
        <div class="part">${never.map((row) => html`<${Wait} key=${row.where} row=${row} />`)}</div></details>`}
      ${params.week ? html`<${Weeks} request=${request} />`
        : html`<button type="button" class="lone" onClick=${() => change({ week: true })}>At which hours does it usually have room?</button>`}`;
  }}<//>`;
}

const Wait = ({ row }) => html`<section class="card places wait" data-cluster=${row.cluster}>
  <div class="line"><h3>${row.where}</h3><${Badge} state=${row.outlook} /></div>
  <p class="why"><${Message} text=${capital(row.message)} namesFields /></p>
  <div class="warnings"><${Sentences} texts=${row.details} /></div>
  ${row.lines.length > 0 && html`<${Snippet} text=${row.lines.join("\n")} label="Lines for ${row.where}" />`}
</section>`;

const Change = ({ text, lines }) => html`<section class="card places alternative">
  <p>${text}</p>${lines.length > 0 && html`<${Snippet} text=${lines.join("\n")} label="Lines for this change" />`}
</section>`;

export const Alternatives = ({ alternatives, subject }) => alternatives.map(({ cluster, message, lines }) =>
  html`<${Change} key=${cluster + message} text="${subject} ${message} (${cluster})" lines=${lines} />`);

const Advice = ({ shortcuts, notes }) => html`
  ${shortcuts.map(([text, lines]) => html`<${Change} key=${text} text=${text} lines=${lines} />`)}
  ${notes.length > 0 && html`<div class="warnings"><${Sentences} texts=${notes} /></div>`}`;

/** For the panel of a job that waits. */
export function JobStart({ job }) {
  const answer = useApi("page/when", { cluster: job.cluster, job: job.id });
  return html`<h3>When it starts</h3><${Answer} of=${answer}>${(waits) => html`
    ${waits.rows.map((row) => html`<p class="start">${waits.rows.length > 1 ? `${row.where}: ${row.message}` : capital(row.message)}.</p>`)}
    <${Advice} ...${waits} />`}<//>`;
}

function Weeks({ request }) {
  const answer = useApi("page/weeks", { ...request, timezone: ZONE }, { isSlow: true });
  return html`<h2>When it usually has room</h2><${Answer} of=${answer}>${({ weeks, warnings }) => html`
    <${Warnings} texts=${warnings} />${weeks.map((week) => html`<${Week} key=${week.cluster} ...${week} />`)}`}<//>`;
}

const shade = (chance) => ({ class: chance == null ? "chance unknown" : "chance", style: { "--chance": `${100 * (chance ?? 0)}%` } });

function Week({ cluster, message, days }) {
  const [pointed, setPointed] = useState(null);
  const cell = (day, { chance, text, weeks }, hour) => {
    const words = chance == null ? "unknown" : `${text}, from ${counted(weeks, "week")}`;
    return html`<td ...${shade(chance)} onPointerEnter=${() => setPointed(`${day} ${HOURS[hour]}:00: ${words}`)}><span class="unseen">${words}</span></td>`;
  };
  return html`<section class="card places week" data-cluster=${cluster}>
    <h3>${cluster}</h3><p><${Message} text=${capital(message)} namesFields /></p>
    ${Object.keys(days).length > 0 && html`
      <table aria-label="The chance of room on ${cluster}, by day and hour">
        <thead><tr><td />${HOURS.map((text, hour) => html`<th scope="col"><span class=${hour % 3 ? "unseen" : ""}>${text}</span></th>`)}</tr></thead>
        <tbody>${Object.entries(days).map(([day, hours]) => html`<tr><th scope="row">${day}</th>${hours.map((figures, hour) => cell(day, figures, hour))}</tr>`)}</tbody>
      </table>
      <ul class="legend readout">${SHADES.map(([chance, text]) => html`<li><i ...${shade(chance)} />${text}</li>`)}<li class="time">${pointed ?? `Hours in ${ZONE}`}</li></ul>`}
  </section>`;
}

export function Backtest({ view, fleet, params }) {
  const answer = useApi("page/scores", { ...periodIn({ since: view.usualSince, ...params, ...(params.during && { since: null }) }), cluster: params.cluster }, { isSlow: true });
  return html`
    <${Heading} title=${view.title} about="How far you can trust a forecast: each past job's real wait, against what would have been forecast when it was submitted." />
    <${PeriodPicker} usual=${view.usualSince} period=${answer.data?.period}><${ClusterSelect} fleet=${fleet} /><//>
    <${Answer} of=${answer}>${({ clusters, columns, empty, warnings }) => html`<${Warnings} texts=${warnings} />${empty ? html`<p class="empty card"><${Message} text=${empty} /></p>`
      : html`<div class="charts">${clusters.map((scored) => html`<${Score} key=${scored.cluster} ...${scored} columns=${columns} />`)}</div>
        <p class="warnings">“Within 2x” is the share of jobs whose real wait was between half and twice the estimate.
          Half of the estimates were off by less than the “Median error”.</p>`}`}<//>`;
}

const Score = ({ cluster, sentences, rows, columns }) => html`<section class="card places score" data-cluster=${cluster}>
  ${sentences.map(([text, tone], index) => (index ? html`<p class="tone-${tone ?? "plain"}">${text}</p>` : html`<h2>${text}</h2>`))}
  ${rows.length > 0 && html`<${PlainTable} label="Scores of ${cluster}" columns=${columns} rows=${rows} />`}
</section>`;
