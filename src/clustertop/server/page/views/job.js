// One job, with all that `why` says of it, and when it starts if it waits.

import { useApi } from "../data.js";
import { amounts, counted, duration, moment, number } from "../format.js";
import { html } from "../lib.js";
import { Answer, Badge, Facts, Message, Missing, Note, Outages, withLocalTimes } from "../parts.js";
import { jobLink, linkTo, nodeLink } from "../route.js";
import { Alternatives, JobStart } from "./when.js";

const waits = (job) => job.state === "pending" || job.state === "held";

export function JobPanel({ fleet, cluster, name }) {
  const answer = useApi("page/job", { cluster, name });
  return html`<${Answer} of=${answer}>${(panel) => html`
    <div class="line"><h2>${name}</h2>${panel.job && html`<${Badge} state=${panel.job.ending ? "ending" : panel.job.state} />`}
      ${panel.job?.name && !name.endsWith(panel.job.name) && html`<span class="dim clip">${panel.job.name}</span>`}</div>
    <${Outages} fleet=${fleet} cluster=${cluster} kind="jobs" />
    ${panel.job ? html`<${Details} ...${panel} />`
      : html`<${Missing} of=${panel} kind="jobs" gone="This job is not listed now. It may have ended." />`}`}<//>`;
}

/** A pending job's forecast stands under "When it starts". */
const factsOf = (job, why) => why.facts.filter(([label]) => label !== "Forecast" || job.state !== "pending");

function Gang({ job, placed, waiting }) {
  const [other] = waiting;
  return html`<${Note}>Its gang is incomplete: ${number(placed)} of ${counted(placed + waiting.length, "job")} have a node, and hold accelerators meanwhile.
    ${!waits(job) && html` <a href=${jobLink(job.cluster, other)}>Why does ${other} wait?</a>`}<//>`;
}

const Details = ({ job, why, gang }) => html`
  ${gang && html`<${Gang} job=${job} ...${gang} />`}
  ${why && html`${waits(job) && html`<h3>Why it waits</h3>`}<${Why} cluster=${job.cluster} ...${why} facts=${factsOf(job, why)} />`}
  ${job.state === "pending" && html`<${JobStart} job=${job} />`}
  ${why && html`<${Alternatives} alternatives=${why.alternatives} subject="If you submit it again, it" />`}
  <h3>About</h3>
  <${Facts} facts=${[
    ["Name", job.name], ["User", job.user], ["Account", job.account], ["Queue", job.queues.join(", ")], ["QOS", job.qos],
    ["Group", job.group && html`<a href=${linkTo("jobs", { cluster: job.cluster, group: job.group })}>${job.group}</a>`],
    ["Tasks", job.count !== 1 && number(job.count)],
    ["Asks for in all", amounts(job.requested)],
    ["Holds", job.nodes?.length && amounts({ ...job.accelerators, cpu: job.cpu, memory: job.memory })],
    ["Uses", job.used && amounts(job.used)],
    [counted(job.nodes?.length, "node"), job.nodes?.length && html`<span class="chips">${job.nodes.map((node) => html`<a href=${nodeLink(job.cluster, node)}>${node}</a>`)}</span>`],
    ["Submitted", job.submitted_at && moment(job.submitted_at)],
    ["Started", !waits(job) && job.started_at && moment(job.started_at)],
    ["Time limit", job.time_limit_seconds && duration(job.time_limit_seconds)],
    ["Time left", job.seconds_left != null && duration(job.seconds_left)],
    ["Priority", job.priority != null && number(job.priority)], ["Native state", job.native_state],
  ]} />`;

function Why({ cluster, sentences: [[reason], ...further], facts, nodes, jobs }) {
  const links = new Map([...nodes.map((name) => [name, nodeLink(cluster, name)]), ...jobs.map((id) => [id, jobLink(cluster, id)])]);
  return html`
    <p class="why"><${Message} text=${reason} /></p>
    ${further.map(([text, tone]) => html`<${Note} tone=${tone ?? "warn"} icon=${tone === "bad" ? "cross" : "clock"}><${Message} text=${text} /><//>`)}
    <${Facts} facts=${facts.map(([label, text, names]) => [label, html`<${Linked} text=${text} links=${links} names=${names} />`])} />`;
}

/** What follows a number that is a count. "7 of amara" is a job and its user, whereas "7 of 8" is not. */
const COUNTS = /^(jobs?|more|GPUs?|CPUs?|GiB|of (the|\d+))\b/;

/** Makes a link of the first mention of each of `names`. An id that is a number is not taken for a count of something. */
function Linked({ text, links, names }) {
  const left = new Set(names);
  const link = (name, isFirst) => html`${isFirst && /^\d+$/.test(name) && "job "}<a href=${links.get(name)}>${name}</a>`;
  return withLocalTimes(text).split(/`([^`]+)`/).map((piece, index) => (index % 2 ? html`<code>${piece}</code>`
    : piece.split(/(,? |[()]|[;:] )/).map((word, at, words) =>
      (!COUNTS.test(words.slice(at + 2).join("")) && left.delete(word) ? link(word, index + at === 0) : word))));
}
