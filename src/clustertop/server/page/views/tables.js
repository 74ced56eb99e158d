// Jobs, usage, queues and problems: the columns of each, and its filters.

import { useApi } from "../data.js";
import { NONE, UNKNOWN, amount, amounts, atLeast, bareAmount, capital, className, counted, duration, isAccelerator, modelName, number, shortModel, someOf } from "../format.js";
import { html } from "../lib.js";
import { Badge, ClusterSelect, Heading, ModelSelect, Outages, Search, Select, Switch } from "../parts.js";
import { jobLink, linkTo, nodeLink } from "../route.js";
import { CLUSTER, Table, figure } from "../table.js";
import { waits } from "./job.js";

const some = (test) => (data) => data.rows.some(test);
const clipped = (text) => (text ? html`<span class="clip" title=${text}>${text}</span>` : NONE);
const STATE = { sort: "state", title: "State", style: "state" };

const Tools = ({ fleet, params, kind, search, children }) => html`
  <div class="tools"><${Search} label=${search} /><${ClusterSelect} fleet=${fleet} />${children}</div>
  <${Outages} fleet=${fleet} cluster=${params.cluster} kind=${kind} />`;

function place(job) {
  if (waits(job)) return html`<a class="clip" href=${jobLink(job.cluster, job.id)} title=${job.reason}>Why? <span class="dim">${job.reason_code}</span></a>`;
  if (!job.nodes?.length) return job.nodes ? NONE : UNKNOWN;
  return html`<a href=${nodeLink(job.cluster, job.nodes[0])}>${job.nodes[0]}</a>${job.nodes.length > 1 && ` +${number(job.nodes.length - 1)}`}`;
}

const JOB_COLUMNS = [
  { sort: "id", title: "Job", style: "lead", cell: (job) => html`<span class="clip" title=${job.name ?? job.id}>
    <a href=${jobLink(job.cluster, job.id)}>${job.id}</a>${job.name && !job.id.endsWith(job.name) && html` <span class="dim">${job.name}</span>`}</span>` },
  { ...STATE, cell: (job) => html`<${Badge} state=${job.state}>${job.count > 1 && ` ×${number(job.count)}`}<//>` },
  CLUSTER,
  { sort: "user", title: "User", cell: (job) => clipped(job.user), wanted: some((job) => job.user) },
  { sort: "queue", title: "Queue", cell: (job) => clipped(job.queues.join(", ")) },
  { sort: "gpu", title: "Accelerators", numeric: true, cell: (job) => amounts(job.accelerators) },
  figure("cpu", "Cores", "cpu"),
  figure("memory", "Memory", "memory"),
  { sort: "age", title: "Age", numeric: true, cell: (job) => duration(job.age_seconds) },
  { sort: "nodes", title: "Node", style: "bare", cell: place },
];

export const Jobs = ({ fleet, params }) => html`
  <${Heading} title="Jobs" about="Amounts are what a job holds, or what it asks for while it waits.">
    <${Switch} name="state" label="State" options=${[["", "All"], ["running", "Running"], ["pending", "Pending"], ["held,suspended", "Held"]]} />
  <//>
  <${Tools} fleet=${fleet} params=${params} kind="jobs" search="Search jobs, users and nodes"><${ModelSelect} fleet=${fleet} />
    ${["user", "queue"].map((name) => params[name] && html`<${Select} name=${name} label=${name} options=${[["", `Any ${name}`]]} />`)}
  <//>
  <${Table} kind="jobs" name="jobs" columns=${JOB_COLUMNS} keyOf=${(job) => [job.id]} empty="There are no such jobs"
    params=${{ state: params.state, model: params.model, user: params.user, queue: params.queue }} />`;

function holder(row, by) {
  if (row.unexplained) return html`<span class="dim">No visible job</span>`;
  if (!row.name) return html`<span class="dim">${by === "model" ? "All jobs" : `No ${by}`}</span>`;
  const exact = (by === "user" || by === "queue") && !row.name.includes(",");
  const only = exact ? { [by]: row.name } : { search: row.name.replaceAll(",", " ") };
  return html`<a class="clip" href=${linkTo("jobs", { cluster: row.cluster, ...only })}>${row.name}</a>`;
}

/** A figure with a bar, whose full length is the page's largest. */
const gauge = (field, title) => ({
  ...figure(field, title),
  style: `gauge for-${field}`,
  cell(row, { rows }) {
    if (!(row[field] > 0)) return row[field] === 0 ? NONE : number(row[field]);
    const width = `${(100 * row[field]) / Math.max(...rows.map((each) => Math.max(each.allocated, each.waiting)))}%`;
    return html`${number(row[field])}<span><i style=${{ width }} /></span>`;
  },
});

export function Usage({ fleet, params }) {
  const by = params.by || fleet.usage_keys[0];
  const columns = [
    { sort: "name", title: by === "model" ? "Held by" : capital(by), style: "lead", cell: (row) => holder(row, by) },
    CLUSTER,
    { sort: "resource", title: "Accelerator", style: "state", cell: (row) => (row.resource ? modelName(row.resource) : NONE) },
    gauge("allocated", "Allocated"), figure("cpu", "Cores", "cpu"), figure("memory", "Memory", "memory"), figure("jobs", "Jobs"),
    gauge("waiting", "Waits for"), figure("waiting_jobs", "Pending jobs"),
  ];
  return html`
    <${Heading} title="Usage" about="Who holds what, and who waits for it.">
      <${Switch} name="by" label="Group by" value=${by} options=${fleet.usage_keys.map((key) => [key, capital(key)])} />
    <//>
    <${Tools} fleet=${fleet} params=${params} kind="jobs" search="Search usage"><${ModelSelect} fleet=${fleet} /><//>
    <${Table} kind="jobs" name="usage" columns=${columns} keyOf=${(row) => [row.name, row.resource, row.unexplained]}
      empty="Nothing is held or waited for" params=${{ by, model: params.model }} />`;
}

function freeIn({ resources, all_nodes }) {
  if (all_nodes) return html`<span class="dim">same as the cluster</span>`;
  if (!resources) return UNKNOWN;
  const devices = Object.keys(resources).filter(isAccelerator), keys = devices.length ? devices : ["cpu"].filter((key) => key in resources);
  if (!keys.length) return NONE;
  return html`<span class="chips">${keys.map((key) => html`<span><span class=${resources[key].free_at_least ? "has-free" : ""}>
    ${atLeast(key, resources[key].free, resources[key].free_at_least)}</span>/${amount(key, resources[key].total)} ${key === "cpu" ? "cores" : shortModel(key)}</span>`)}</span>`;
}

const devicesOr = (held) => {
  const devices = Object.entries(held ?? {}).filter(([key, count]) => isAccelerator(key) && count !== 0);
  return amounts(devices.length ? Object.fromEntries(devices) : held);
};

function quotaOf({ quota, quota_used, all_nodes }) {
  if (!quota) return all_nodes ? UNKNOWN : NONE;
  const used = (key) => quota_used && (key in quota_used ? quota_used[key] : 0);
  return Object.keys(quota).map((key) => `${bareAmount(key, used(key))}/${amount(key, quota[key])} ${modelName(key)}`).join(", ") || NONE;
}

function longest({ max_time_seconds, state, all_nodes }) {
  if (max_time_seconds != null) return duration(max_time_seconds);
  return state === "unknown" && !all_nodes ? UNKNOWN : NONE;
}

const QUEUE_COLUMNS = [
  { sort: "name", title: "Queue", style: "lead", cell: (row) => html`<a href=${linkTo("jobs", { cluster: row.cluster, queue: row.name })}>${row.name}</a>${row.default && html` <span class="tag">default</span>`}` },
  { ...STATE, cell: (row) => (row.state === "unknown" ? html`<span class="badge plain">unknown</span>` : html`<${Badge} state=${row.state} />`) },
  CLUSTER,
  { sort: "nodes", title: "Nodes up", numeric: true, cell: (row) => (row.nodes == null ? UNKNOWN : `${number(row.usable_nodes)}/${number(row.nodes)}`) },
  { title: "Free on its nodes", style: "prose", cell: freeIn },
  { title: "Holds", style: "prose", cell: (row) => devicesOr(row.allocated) },
  figure("running", "Running"), figure("pending", "Pending"),
  { sort: "time", title: "Longest", numeric: true, cell: longest, wanted: some((row) => row.max_time_seconds != null) },
  { title: "Quota", style: "prose", cell: quotaOf, wanted: some((row) => Object.keys(row.quota ?? {}).length) },
];

export const Queues = ({ fleet, params }) => html`
  <${Heading} title="Queues" about="Queues, partitions and namespaces. Several may share the same nodes." />
  <${Tools} fleet=${fleet} params=${params} kind="queues" search="Search queues" />
  <${Table} kind="queues" name="queues" columns=${QUEUE_COLUMNS} keyOf=${(row) => [row.name]} empty="No queue is listed" />`;

const CAUSES = {
  down: "Down", draining: "Draining", unknown: "State unknown", unhealthy: "Unhealthy", missing: "Cards missing", blocked: "Blocked",
  stranded: "Stranded without CPU or memory", overcommitted: "Overcommitted",
};
const PROBLEM_COLUMNS = [
  { sort: "name", title: "Node", style: "lead", cell: (row) => html`<a href=${nodeLink(row.cluster, row.name)}>${row.name}</a>` },
  { sort: "cause", title: "Problem", style: "state", cell: (row) => html`<${Badge} state=${row.cause} />` },
  CLUSTER,
  { sort: "age", title: "For", numeric: true, cell: (row) => (row.resource ? NONE : duration(row.age_seconds)) },
  { sort: "lost", title: "Lost", numeric: true, cell: (row) => amounts(row.lost) },
  { sort: "detail", title: "Detail", style: "prose bare", cell: (row) => row.detail },
];

export function Problems({ fleet, params }) {
  const { causes = [], unseen = [] } = useApi("page/losses", { cluster: params.cluster }).data ?? {};
  const lost = (each) => Object.entries(each.lost).map(([kind, count]) => `${number(count)} ${className(kind, count !== 1)}`).join(", ");
  return html`
    <${Heading} title="Problems" about="Idle accelerators that nobody can get, and why.${unseen.length ? ` More may be lost in ${someOf(unseen)}.` : ""}" />
    ${causes.length > 0 && html`<section class="card totals" aria-label="Losses by cause">${causes.map((each) => html`
      <div class="total" key=${each.cause}><h2>${CAUSES[each.cause] ?? each.cause}</h2>
        <p class="big"><b class="neutral">${counted(each.nodes, "node")}</b></p><p class="under">${lost(each) || "none known to be"} lost</p>
      </div>`)}</section>`}
    <${Tools} fleet=${fleet} params=${params} kind="nodes" search="Search problems" />
    <${Table} kind="nodes" name="problems" columns=${PROBLEM_COLUMNS} keyOf=${(row) => [row.name, row.cause, row.resource]}
      empty="No node has a problem" unsure=${unseen.length > 0} />`;
}
