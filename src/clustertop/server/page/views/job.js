// One job, and why it waits if it does.

import { useApi } from "../data.js";
import { amounts, counted, duration, moment, number } from "../format.js";
import { html } from "../lib.js";
import { Answer, Badge, Facts, Missing, Note, Outages, Snippet, When } from "../parts.js";
import { jobLink, nodeLink } from "../route.js";

const waits = (job) => job.state === "pending" || job.state === "held";

const links = (names, link) => html`<span class="chips">${names.map((name) => html`<a href=${link(name)}>${name}</a>`)}</span>`;

export function JobPanel({ fleet, cluster, name }) {
  const answer = useApi("api/v1/jobs", { cluster, name });
  return html`<${Answer} of=${answer}>${(table) => {
    const job = table.rows.find((row) => row.id === name);
    return html`<div class="line"><h2>${name}</h2>${job && html`<${Badge} state=${job.state} />`}</div>
      <${Outages} fleet=${fleet} cluster=${cluster} kind="jobs" />
      ${job ? html`<${Details} job=${job} />`
        : html`<${Missing} of=${table} kind="jobs" gone="This job is not listed now. It may have ended." />`}`;
  }}<//>`;
}

const Details = ({ job }) => html`
  ${waits(job) && html`<${Why} job=${job} />`}
  <h3>About</h3>
  <${Facts} facts=${[
    ["Name", job.name], ["User", job.user], ["Account", job.account], ["Queue", job.queues.join(", ")], ["Group", job.group],
    ["Tasks", job.count !== 1 && number(job.count)],
    ["Asks for", amounts(job.requested)],
    ["Holds", job.nodes?.length && amounts({ ...job.accelerators, cpu: job.cpu, memory: job.memory })],
    ["Uses", job.used && amounts(job.used)],
    ["Nodes", job.nodes?.length && links(job.nodes, (node) => nodeLink(job.cluster, node))],
    ["Submitted", job.submitted_at && moment(job.submitted_at)],
    ["Started", !waits(job) && job.started_at && moment(job.started_at)],
    ["Time limit", job.time_limit_seconds && duration(job.time_limit_seconds)],
    ["Priority", job.priority != null && number(job.priority)], ["Native state", job.native_state],
  ]} />`;

function Why({ job }) {
  const answer = useApi("api/v1/why", { cluster: job.cluster, job: job.id });
  return html`<h3>Why it waits</h3><${Answer} of=${answer}>${({ jobs: [why] }) => why && html`
    <p class="why">${why.explanation} ${why.reason && html`<code>${why.reason.code}</code>`}</p>
    ${why.never && html`<${Note} tone="bad" icon="cross">It can never start as written: ${why.never}.<//>`}
    ${why.rules.map((rule) => html`<${Note} icon="clock">Held back: ${rule.message}.<//>`)}
    <${Facts} facts=${[
      ["Waiting for", why.waited_seconds != null && duration(why.waited_seconds)],
      ["Nodes", why.obstacles?.length && html`<${Obstacles} obstacles=${why.obstacles} />`],
      ["Room on", why.nodes_with_room.length && links(why.nodes_with_room, (node) => nodeLink(job.cluster, node))],
      ["But", why.nodes_with_room.length && why.shortfall],
      ["Not seen", why.doubts.map((doubt) => doubt.message).join("; ")],
      ["In line", why.place_in_line && !why.never && `number ${number(why.place_in_line)}, ${why.place_told_by_scheduler ? "says the scheduler" : "going by priority and age"}`],
      ["Its priority", Object.entries(why.priority_parts).map(([name, amount]) => `${name.replaceAll("_", " ")} ${number(amount)}`).join(", ")],
      ["Ahead of it", why.ahead != null && html`${why.ahead ? counted(why.ahead, "job") : "no job"} ${links(why.first_ahead, (id) => jobLink(job.cluster, id))}`],
      ["Expected start", why.expected_start_at && html`<${When} time=${why.expected_start_at} />, says the scheduler`],
      ["Planned start", why.planned_start_at && html`<${When} time=${why.planned_start_at} />, going by the queue and time limits`],
      ["Must end first", why.must_end_first.length && links(why.must_end_first, (id) => jobLink(job.cluster, id))],
      ["Freed by", !why.planned_start_at && why.released_by && html`<${When} time=${why.released_by} />, going by time limits; jobs ahead may take it`],
      [why.has_room_now ? "Last try" : "Scheduler", why.reason && why.reason.message !== why.reason.code && !why.explanation.includes(why.reason.message) && why.reason.message],
    ]} />
    <${Alternatives} alternatives=${why.alternatives} subject="If you submit it again, it" />`}<//>`;
}

export const Alternatives = ({ alternatives, subject }) => alternatives.map(({ cluster, message, lines }) => html`
  <section class="card places alternative" key=${cluster + message}>
    <p>${subject} ${message} <span class="dim">(${cluster})</span></p>
    ${lines.length > 0 && html`<${Snippet} text=${lines.join("\n")} label="Lines for ${cluster}" />`}
  </section>`);

export const Obstacles = ({ obstacles }) =>
  html`<span class="chips">${obstacles.map((obstacle) => html`<span class="badge ${obstacle.code === "fits" ? "good" : "plain"}">${obstacle.message}</span>`)}</span>`;
