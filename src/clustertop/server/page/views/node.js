// One node: its resources, its devices and the jobs on it.

import { useApi } from "../data.js";
import { NONE, amount, bareAmount, className, isAccelerator, modelName, moment, unitOf } from "../format.js";
import { html, useState } from "../lib.js";
import { Age, Answer, Badge, Facts, Message, Missing, Note, Outages, Snippet } from "../parts.js";
import { jobLink } from "../route.js";
import { Jobs, Rows } from "../table.js";
import { Listing } from "./tables.js";

const FIGURES = { total: "Total", allocated: "Alloc.", unavailable: "Unavail.", free: "Free", restricted: "Restr." };
/** A resource that has the unit, and the unit's name. */
const UNITS = { millicores: ["cpu", "cores"], bytes: ["memory", "GiB"] };

export function NodePanel({ fleet, cluster, name }) {
  const answer = useApi("page/node", { cluster, name });
  return html`<${Answer} of=${answer}>${(panel) => html`
    <div class="line"><h2>${name}</h2>${panel.node && html`<${Badge} state=${panel.node.dedicated_to ? "ready" : panel.node.state} text=${panel.state} />`}</div>
    <${Outages} fleet=${fleet} cluster=${cluster} kind="nodes" />
    ${panel.node ? html`<${Details} ...${panel} />` : html`<${Missing} of=${panel} kind="nodes" gone="This node is not listed now." />`}`}<//>`;
}

/** A resource's name and unit, and a resource whose amounts are written alike. */
function shownAs(node, key) {
  const [like, unit] = UNITS[node.resource_info[key]?.unit] ?? [key, unitOf(key).trim()];
  return [html`${modelName(key)}${unit && html` <span class="dim">${unit}</span>`}`, like];
}

/** An id that is a number would read as the amount that is subtracted, so it is called a job. */
function Sum({ node, summed, terms }) {
  function label({ label: text, job }) {
    const [before, ...after] = text.replace(/^-/, "−").split(job ?? "\n");
    return html`${before}${job && html`${/^\d/.test(job) && "job "}<a href=${jobLink(node.cluster, job)}>${job}</a><span class="dim">${after.join(job)}</span>`}`;
  }
  return html`<div class="scroll" role="group" aria-label="What is free, job by job" tabindex="0"><table class="plain holders">
    <thead><tr><td />${summed.map((key) => html`<th scope="col" class="numeric">${shownAs(node, key)[0]}</th>`)}</tr></thead>
    <tbody>${terms.map((term) => html`<tr key=${term.label}>
      <th scope="row">${label(term)}</th>${term.figures.map((text) => html`<td class="numeric">${text}</td>`)}
    </tr>`)}</tbody>
  </table></div>`;
}

function IfDrained({ node }) {
  const [isOpen, setOpen] = useState(false), answer = useApi(isOpen && "page/tables/if-drained", { cluster: node.cluster, name: node.name });
  return html`<details class="drain" onToggle=${({ target }) => setOpen(target.open)}><summary>What would draining it hit?</summary>
    ${isOpen && html`<${Answer} of=${answer}>${(data) => html`<${Listing} Draw=${Rows} name="Jobs that would be hit" data=${data} isFixed />`}<//>`}
  </details>`;
}

function Details({ node, summed, terms }) {
  const restrictions = node.restrictions.map(({ kind, key, value, effect }) => `${kind} ${key}${value ? `=${value}` : ""}${effect ? `:${effect}` : ""}`);
  const labels = Object.entries(node.labels);
  return html`
    ${node.dedicated_to && html`<p class="dim">It is kept for the jobs that use its ${className(node.dedicated_to)}.</p>`}
    ${node.reason && !node.dedicated_to && html`<${Note} tone=${node.state === "down" ? "bad" : "warn"}><${Message} text=${node.reason} />
      ${node.since && html` It began on ${moment(node.since)}, <${Age} time=${node.since} />.`}<//>`}
    <${Resources} node=${node} />
    <h3>Jobs</h3>
    ${summed.length > 0 && html`<${Sum} node=${node} summed=${summed} terms=${terms} />`}
    ${(!node.holders || node.jobs == null) && html`<p class="dim">The jobs here are not all known.</p>`}
    <${IfDrained} node=${node} />
    ${node.devices?.length > 0 && html`<h3>Devices</h3><ul class="devices">${node.devices.map((device) => html`<${Device} cluster=${node.cluster} device=${device} />`)}</ul>`}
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
    const [title, like] = shownAs(node, key);
    const free = ledger.free ? `has-free ${ledger.restricted === ledger.free ? "guarded" : ""}` : "";
    return html`<tr>
      <th scope="row">${title}</th>
      ${figures.map((name) => html`<td class="numeric ${name === "free" ? free : ""}">${bareAmount(like, ledger[name])}</td>`)}
    </tr>`;
  }
  return html`<div class="scroll" role="group" aria-label="Resources" tabindex="0"><table class="plain">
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
    <span>${device.job_ids?.length ? html`<${Jobs} cluster=${cluster} ids=${device.job_ids} />` : device.state}</span>
    <span class="dim">${readings.filter(Boolean).join(" · ") || modelName(device.key)}</span>
  </li>`;
}
