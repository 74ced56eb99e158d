// "Where can I run?": a request, and the places that have room for it now.

import { useApi } from "../data.js";
import { amounts, classOf, counted, isWholeDevice, modelName, modelOf, number, someOf } from "../format.js";
import { Icon } from "../icons.js";
import { html } from "../lib.js";
import { Answer, ClusterSelect, Heading, Note, Outages, Snippet, When } from "../parts.js";
import { change, nodeLink } from "../route.js";
import { Alternatives, Obstacles } from "./job.js";

const FIELDS = [
  ["cpu", "CPU cores", "16"], ["mem", "Memory", "64G"], ["nodes", "Nodes", "1"], ["time", "Time limit", "8h"],
  ["as", "Your user name", ""],
];
const FURTHER_FIELDS = [
  ["other_models", "Other models that will do, in order", "h100,l40s"], ["copies", "Copies of the job", "20"],
  ["gpu_mem", "Memory of each GPU", "40G"], ["queue", "Queue or namespace", ""],
  ["tolerate", "Taint or reservation that you may use", "KEY"], ["label", "Node labels", "KEY=VALUE"],
  ["qos", "QOS", ""], ["account", "Account", ""], ["local_queue", "LocalQueue", ""], ["as_group", "Your groups, the primary one first", ""],
];
const VERDICTS = { yes: ["good", "check"], no: ["bad", "cross"], unknown: ["warn", "question"] };
const MISSES_SHOWN = 8;

/** The API's parameters for the form's, or null while the form is empty. */
function requestOf(params) {
  const request = Object.fromEntries([...FIELDS, ...FURTHER_FIELDS].filter(([name]) => params[name]).map(([name]) => [name, params[name]]));
  const { device, count } = params, models = [device && modelOf(device), request.other_models].filter(Boolean).join(",");
  delete request.other_models;
  if (device ? isWholeDevice(device) : models) request[device ? classOf(device) : "gpu"] = (models && `${models}:`) + (count || 1);
  else if (device) request.resource = `${device}=${count || 1}`;
  return Object.keys(request).length ? { ...request, no_preempt: params.no_preempt, cluster: params.cluster } : null;
}

export function Fit({ fleet, params }) {
  const request = requestOf(params), answer = useApi(request && "page/fit", request ?? {});
  return html`
    <${Heading} title="Where can I run?" about="Amounts are for each node. Nothing is submitted."><${ClusterSelect} fleet=${fleet} /><//>
    <${Outages} fleet=${fleet} cluster=${params.cluster} stale="not searched" />
    <div class="fit">
      <${Form} key=${JSON.stringify({ ...request, cluster: null })} fleet=${fleet} params=${params} />
      <div class="outcome">${request ? html`<${Answer} of=${answer}>${(data) => html`<${Outcome} ...${data} />`}<//>`
        : html`<p class="empty card">Say what your job needs, to see which nodes could start it now and the lines that ask for them.</p>`}
      </div>
    </div>`;
}

// Its fields belong to the browser until they are sent, so that a refresh cannot undo typing.
function Form({ fleet, params }) {
  const kinds = [...new Set(fleet.models.map((pool) => classOf(pool.resource)))].filter(isWholeDevice);
  const devices = new Map([
    ["", "None"], ...kinds.map((kind) => [kind, `Any ${kind.toUpperCase()}`]),
    ...fleet.models.filter(({ resource }) => !kinds.includes(resource)).map(({ resource }) => [resource, modelName(resource)]),
  ]);
  const chosen = params.device ?? (requestOf(params) ? "" : kinds[0]) ?? "";
  if (!devices.has(chosen)) devices.set(chosen, modelName(chosen));
  const field = ([name, label, example]) => html`<label class="field">${label}
    <input name=${name} defaultValue=${params[name] ?? ""} placeholder=${example && `e.g. ${example}`} maxlength="200" autocomplete="off" autocapitalize="off" /></label>`;
  function submit(event) {
    event.preventDefault();
    const focused = document.activeElement.name;
    change(Object.fromEntries(new FormData(event.target)));
    requestAnimationFrame(() => {
      const form = document.querySelector(".fit form"), outcome = form.nextElementSibling;
      form.elements[focused || "find"]?.focus({ preventScroll: true });
      if (outcome.offsetTop > form.offsetTop) outcome.scrollIntoView();  // on a phone, it is below the form
    });
  }
  return html`<form class="card" onSubmit=${submit}>
    <div class="fields devices-row">
      <label class="field">Accelerator<select name="device">
        ${[...devices].map(([value, text]) => html`<option key=${value} value=${value} defaultSelected=${value === chosen}>${text}</option>`)}
      </select></label>
      <label class="field">How many<input name="count" type="number" min="1" defaultValue=${params.count ?? 1} /></label>
    </div>
    <div class="fields">${FIELDS.map(field)}</div>
    <details open=${Boolean(params.no_preempt) || FURTHER_FIELDS.some(([name]) => params[name])}><summary>More options</summary><div class="fields single">${FURTHER_FIELDS.map(field)}
      <label class="field">Preempting other jobs<select name="no_preempt">
        <option value="">Allowed</option><option value="true" defaultSelected=${Boolean(params.no_preempt)}>Not allowed</option>
      </select></label></div></details>
    <button class="primary" name="find">Find a place</button>
  </form>`;
}

function Outcome({ headline, answer, further_places, notes }) {
  const [tone, icon] = VERDICTS[answer.verdict], further = new Map(Object.entries(further_places));
  const byCluster = Map.groupBy(answer.places, (place) => place.cluster);
  return html`
    <div class="verdict ${tone}" role="status"><${Icon} name=${icon} /><p>${headline}</p></div>
    ${[...byCluster].map(([cluster, places]) => html`<${Places} key=${cluster} cluster=${cluster} places=${places} further=${further.get(cluster)} isSweep=${answer.request.copies > 1} />`)}
    <${Alternatives} alternatives=${answer.alternatives} subject="It" />
    ${(!byCluster.size || answer.verdict === "no") && html`<${NoPlace} answer=${answer} />`}
    ${notes.length > 0 && html`<h3 class="dim">Not checked</h3>
      <ul class="warnings">${notes.map((note) => html`<li>${note}</li>`)}</ul>`}`;
}

const nodeLinks = (cluster, nodes) => html`<span class="chips">${nodes.slice(0, 16).map((node) => html`<a href=${nodeLink(cluster, node)}>${node}</a>`)}
  ${nodes.length > 16 && `and ${number(nodes.length - 16)} more`}</span>`;

function Places({ cluster, places, further, isSweep }) {
  const alike = Map.groupBy(places, (place) => place.lines.join("\n"));
  return html`<section class="card places" data-cluster=${cluster}>
    <h2>${cluster}</h2>
    ${[...alike].map(([lines, group]) => html`<div class="alike" key=${lines}>
      <ul>${group.map((place) => html`<li key=${place.nodes[0]}>
        ${nodeLinks(cluster, place.nodes)}
        <span class="dim">${[
          isSweep && `starts ${number(place.copies)}`, `${amounts(place.free)} free`, place.queue && `queue ${place.queue}`,
          place.waiting_jobs !== 0 && `${place.waiting_jobs ? counted(place.waiting_jobs, "job") : "unseen jobs"} may go first`,
          place.stranded && `strands ${counted(place.stranded, "accelerator")}`,
          place.preempts.length > 0 && `preempts ${someOf(place.preempts)}`,
        ].filter(Boolean).join(" · ")}</span>
      </li>`)}</ul>
      ${lines && html`<${Snippet} text=${lines} label="Lines for ${cluster}" />`}
    </div>`)}
    ${further && html`<p class="dim">and ${counted(further, "more place")}</p>`}
  </section>`;
}

function NoPlace({ answer }) {
  const able = answer.clusters.filter((cluster) => cluster.could_ever_fit && cluster.verdict === "no").map((cluster) => cluster.cluster);
  const [planned] = answer.clusters.filter((cluster) => cluster.planned_start_at).sort((a, b) => Date.parse(a.planned_start_at) - Date.parse(b.planned_start_at));
  const inLine = answer.clusters.find((cluster) => cluster.must_end_first.length);
  const judged = answer.clusters.filter((cluster) => cluster.obstacles.length);
  return html`
    ${answer.could_ever_fit === false ? html`<${Note} tone="bad" icon="cross">It can never fit as written, even if today's nodes were empty and in service.<//>`
      : planned ? html`<${Note} icon="clock">Submitted now, it would be number ${planned.place_in_line} in line on ${planned.cluster}, and planned to start <${When} time=${planned.planned_start_at} />, if jobs run until their time limits.<//>`
      : inLine ? html`<${Note} icon="clock">Submitted now, it would be number ${inLine.place_in_line} in line on ${inLine.cluster}, and could start after ${someOf(inLine.must_end_first)}; no time limit says when.<//>`
      : answer.released_by ? html`<${Note} icon="clock">Time limits free enough by <${When} time=${answer.released_by} />, but jobs that wait may take the room.<//>`
      : able.length > 0 && html`<${Note} icon="clock">It could fit on ${someOf(able)} when there is room.<//>`}
    ${answer.misses.length > 0 && html`<section class="card places"><h2>Nearest</h2><ul>${answer.misses.slice(0, MISSES_SHOWN).map((miss) => html`<li>
      <span>${miss.node && html`<a href=${nodeLink(miss.cluster, miss.node)}>${miss.node}</a> on `}${miss.cluster}</span>
      <span class="dim">${miss.reasons.map((reason) => reason.message).join("; ") || "unknown"}</span>
    </li>`)}</ul></section>`}
    ${judged.length > 0 && html`<section class="card places"><h2>Nodes, by what stops them</h2><ul>
      ${judged.map((cluster) => html`<li><span>${cluster.cluster}</span><${Obstacles} obstacles=${cluster.obstacles} /></li>`)}
    </ul></section>`}`;
}
