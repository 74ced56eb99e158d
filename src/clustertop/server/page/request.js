// The form in which a new job is described, for the questions where it can run and when it would start.

import { LABELS } from "./catalog.js";
import { classOf, isWholeDevice, modelName, modelOf, shortKey } from "./format.js";
import { html } from "./lib.js";
import { ClusterSelect, Heading, Note, Outages } from "./parts.js";
import { change } from "./route.js";

/** Each field's name, with an example. */
const FIELDS = { cpu: "16", mem: "64G", nodes: "1", time: "8h", as: "" };
const FURTHER_FIELDS = {
  other_models: "h100,l40s", copies: "20", gpu_mem: "40G", queue: "", tolerate: "KEY", label: "KEY=VALUE",
  qos: "", account: "", local_queue: "", as_group: "",
};
const TYPED = [...Object.keys(FIELDS), ...Object.keys(FURTHER_FIELDS)];

/** The settings that go along from one question about a job to the other. */
export const formIn = (params) => Object.fromEntries([...TYPED, "device", "count", "no_preempt"].map((name) => [name, params[name]]));

/** The API's parameters for the form's, or null while the form describes no job. */
function requestOf(params) {
  const { other_models, ...request } = Object.fromEntries(TYPED.filter((name) => params[name]).map((name) => [name, params[name]]));
  const { device, count } = params, models = [device && modelOf(device), params.other_models].filter(Boolean).join(",");
  if (device ? isWholeDevice(device) : models) request[device ? classOf(device) : "gpu"] = (models && `${models}:`) + (count || 1);
  else if (device) request.resource = `${device}=${count || 1}`;
  return Object.keys(request).some((name) => name !== "as" && name !== "as_group") ? { ...request, no_preempt: params.no_preempt, cluster: params.cluster } : null;
}

/** A field that the request would leave out must stop it, or the answer would be for another job. */
function contradiction({ device, count, other_models, copies }, takesCopies) {
  if (count && !device && !other_models) return `Choose an accelerator for those ${count}, or leave “How many” empty.`;
  if (other_models && device && !(isWholeDevice(device) && modelOf(device))) return `Choose the model that you prefer, or leave “${LABELS.other_models}” empty.`;
  return copies && !takesCopies ? `A start is forecast for one job, so leave “${LABELS.copies}” empty.` : null;
}

/** `Outcome` is given the request, once there is one. */
export function RequestView({ view, fleet, params, action, prompt, takesCopies, Outcome }) {
  const request = requestOf(params), problem = contradiction(params, takesCopies);
  return html`
    <${Heading} title=${view.title} about="Amounts are for each node. Nothing is submitted."><${ClusterSelect} fleet=${fleet} /><//>
    <${Outages} fleet=${fleet} cluster=${params.cluster} stale="not searched" />
    <div class="fit">
      <${Form} key=${JSON.stringify(formIn(params))} fleet=${fleet} params=${params} action=${action} takesCopies=${takesCopies} />
      <div class="outcome">${problem ? html`<${Note} tone="bad">${problem}<//>`
        : request ? html`<${Outcome} request=${request} params=${params} />` : html`<p class="empty card">${prompt}</p>`}
      </div>
    </div>`;
}

/** Each class, each family of which there are several models, and each model. */
function deviceOptions(fleet) {
  const keys = fleet.models.map((pool) => pool.resource), kinds = [...new Set(keys.map(classOf))].filter(isWholeDevice);
  const options = new Map([["", "None"], ...kinds.map((kind) => [kind, `Any ${kind.toUpperCase()}`])]);
  for (const [family, models] of Map.groupBy(keys.filter((key) => !kinds.includes(key)), shortKey)) {
    if (models.length > 1 && isWholeDevice(family)) options.set(family, `Any ${modelName(family)}`);
    for (const key of models) if (!options.has(key)) options.set(key, modelName(key));
  }
  return [options, kinds[0] ?? ""];
}

// Its fields belong to the browser until they are sent, so that a refresh cannot undo typing.
function Form({ fleet, params, action, takesCopies }) {
  const [devices, usual] = deviceOptions(fleet), chosen = params.device ?? (requestOf(params) || params.count ? "" : usual);
  if (!devices.has(chosen)) devices.set(chosen, modelName(chosen));
  const further = Object.entries(FURTHER_FIELDS).filter(([name]) => name !== "copies" || takesCopies || params.copies);
  const field = ([name, example]) => html`<label class="field">${LABELS[name]}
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
      <label class="field">How many<input name="count" type="number" min="1" placeholder="1" defaultValue=${params.count ?? ""} /></label>
    </div>
    <div class="fields">${Object.entries(FIELDS).map(field)}</div>
    <details open=${Boolean(params.no_preempt) || further.some(([name]) => params[name])}><summary>More options</summary><div class="fields single">${further.map(field)}
      <label class="field">Preempting other jobs<select name="no_preempt">
        <option value="">Allowed</option><option value="true" defaultSelected=${Boolean(params.no_preempt)}>Not allowed</option>
      </select></label></div></details>
    <button class="primary" name="find">${action}</button>
  </form>`;
}
