// One node: its resources, its devices and the jobs on it.

import { useApi } from "../data.js";
import { NONE, amount, amounts, bareAmount, isAccelerator, modelName, sentence, unitOf } from "../format.js";
import { html } from "../lib.js";
import { Age, Answer, Badge, Facts, Missing, Note, Outages, Snippet } from "../parts.js";
import { jobLink } from "../route.js";

const FIGURES = { total: "Total", allocated: "Alloc.", unavailable: "Unavail.", free: "Free", restricted: "Restr." };
/** A resource that has the unit, and the unit's name. */
const UNITS = { millicores: ["cpu", "cores"], bytes: ["memory", "GiB"] };

export function NodePanel({ fleet, cluster, name }) {
  const answer = useApi("api/v1/node-details", { cluster, name });
  return html`<${Answer} of=${answer}>${(table) => {
    const node = table.rows.find((row) => row.name === name);
    return html`<div class="line"><h2>${name}</h2>${node && html`<${Badge} state=${node.state} />`}</div>
      <${Outages} fleet=${fleet} cluster=${cluster} kind="nodes" />
      ${node ? html`<${Details} node=${node} />` : html`<${Missing} of=${table} kind="nodes" gone="This node is not listed now." />`}`;
  }}<//>`;
}

function Details({ node }) {
  const restrictions = node.restrictions.map(({ kind, key, value, effect }) => `${kind} ${key}${value ? `=${value}` : ""}${effect ? `:${effect}` : ""}`);
  const labels = Object.entries(node.labels), unexplained = amounts(node.unexplained);
  return html`
    ${node.reason && html`<${Note} tone=${node.state === "down" ? "bad" : "warn"}>${sentence(node.reason)} ${node.since && html`It began <${Age} time=${node.since} />.`}<//>`}
    <${Resources} node=${node} />
    ${node.devices?.length > 0 && html`<h3>Devices</h3><ul class="devices">${node.devices.map((device) => html`<${Device} cluster=${node.cluster} device=${device} />`)}</ul>`}
    <h3>Jobs</h3>
    ${node.holders?.length > 0 ? html`<ul class="holders">${node.holders.map((job) => html`<li key=${job.id}>
      <span><a href=${jobLink(node.cluster, job.id)}>${job.id}</a> <span class="dim">${job.user}</span></span><span>${amounts(job.resources)}</span>
    </li>`)}</ul>` : html`<p class="dim">${node.holders && node.jobs != null ? "No job holds anything here." : "The jobs here are not known."}</p>`}
    ${unexplained !== NONE && html`<p class="dim">Allocated, but not by a job above: ${unexplained}</p>`}
    <h3>About</h3>
    <${Facts} facts=${[
      ["Native state", node.native_state], ["Address", node.address], ["Roles", node.roles.join(", ")],
      ["Queues", node.queues.join(", ")], ["Restrictions", restrictions.join(", ")],
      ["Labels", labels.length && html`<span class="chips">${labels.map(([key, value]) => html`<code>${key}${value && `=${value}`}</code>`)}</span>`],
    ]} />
    ${node.check_command && html`<h3>Check it with the scheduler</h3><${Snippet} text=${node.check_command} label="The scheduler's own command" />`}`;
}

function Resources({ node }) {
  const ledgers = Object.entries(node.resources).filter(([key, ledger]) => ledger.total !== 0 || isAccelerator(key));
  const figures = Object.keys(FIGURES).filter((name) => name !== "restricted" || ledgers.some(([, ledger]) => ledger.restricted));
  function row([key, ledger]) {
    const [like, unit] = UNITS[node.resource_info[key]?.unit] ?? [key, unitOf(key).trim()];
    const free = ledger.free ? `has-free ${ledger.restricted === ledger.free ? "guarded" : ""}` : "";
    return html`<tr>
      <th scope="row">${modelName(key)}${unit && html` <span class="dim">${unit}</span>`}</th>
      ${figures.map((name) => html`<td class="numeric ${name === "free" ? free : ""}">${bareAmount(like, ledger[name])}</td>`)}
    </tr>`;
  }
  return html`<div class="scroll"><table class="plain" aria-label="Resources">
    <thead><tr><th>Resource</th>${figures.map((name) => html`<th class="numeric" title=${name}>${FIGURES[name]}</th>`)}</tr></thead>
    <tbody>${ledgers.map(row)}</tbody>
  </table></div>`;
}

function Device({ cluster, device }) {
  const readings = [
    device.utilization != null && `${device.utilization}% busy`,
    device.memory_used != null && `${amount("memory", device.memory_used)} used`,
  ];
  return html`<li>
    <i class="cell ${device.state}" /><b>${device.index ?? device.name ?? NONE}</b>
    <span>${device.job_ids?.length ? device.job_ids.map((id) => html`<a href=${jobLink(cluster, id)}>${id}</a> `) : device.state}</span>
    <span class="dim">${readings.filter(Boolean).join(" · ") || modelName(device.key)}</span>
  </li>`;
}
