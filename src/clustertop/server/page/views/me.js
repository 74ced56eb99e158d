// One researcher's jobs, limits, and chances to start now. The browser remembers who they said they were.

import { useApi } from "../data.js";
import { LABELS } from "../catalog.js";
import { modelName, number } from "../format.js";
import { html, recall, remember, useLayoutEffect } from "../lib.js";
import { Answer, Badge, Heading, Message, Outages, Warnings } from "../parts.js";
import { change, linkTo } from "../route.js";
import { Rows } from "../table.js";
import { Listing, staleIn } from "./tables.js";

const WHO = ["as", "queue", "as_group"];

export const rememberedWho = () => Object.fromEntries(new URLSearchParams(recall("who") ?? ""));

export function Me({ view, fleet, params }) {
  const who = Object.fromEntries(WHO.map((name) => [name, params[name]])), isKnown = Boolean(who.as || who.queue);
  const answer = useApi(isKnown && "page/me", who), stale = staleIn(fleet);
  useLayoutEffect(() => void (isKnown || change(rememberedWho(), true)), [isKnown]);
  function submit(event) {
    event.preventDefault();
    const typed = Object.fromEntries([...new FormData(event.target)].map(([name, text]) => [name, text.trim()]));
    remember("who", `${new URLSearchParams(typed)}`);
    change(typed);
  }
  // A long table scrolls within its card, so only the count shows that there is more.
  const table = (title, data) => html`<section class="part"><h2>${title}${data.total > 1 && html` <span class="dim">${number(data.total)} in all</span>`}</h2>
    <${Listing} Draw=${Rows} name=${title} data=${data} stale=${stale} isFixed />
    ${data.total > data.rows.length && html`<p class="dim">These are the first ${number(data.rows.length)} of ${number(data.total)}.</p>`}
  </section>`;
  return html`
    <${Heading} title=${view.title} about="${view.about} This browser remembers who you are." />
    <form class="who-form" onSubmit=${submit}>
      ${WHO.map((name) => html`<label class="field">${LABELS[name]}
        <input key=${who[name]} name=${name} defaultValue=${who[name] ?? ""} maxlength="200" autocapitalize="off" /></label>`)}
      <button class="primary">Show</button>
    </form>
    <${Outages} fleet=${fleet} kind="jobs" />
    ${isKnown ? html`<${Answer} of=${answer}>${({ jobs, limits, starts, warnings }) => html`
      <${Warnings} texts=${warnings} />${table("Your jobs", jobs)}<${Starts} starts=${starts} who=${who} />${table("Your limits", limits)}`}<//>`
      : html`<p class="empty card">Give your user name on the clusters, or your namespace on Kubernetes.</p>`}`;
}

function Starts({ starts, who }) {
  const link = ({ cluster, resource, namespace: queue }) =>
    linkTo("fit", { ...who, queue, cluster, ...(resource === "cpu" ? { cpu: 1 } : { device: resource }) });
  return starts.length > 0 && html`<section class="part"><h2>Could a small job of yours start now?</h2><div class="card places"><ul class="starts">
    ${starts.map((start) => html`<li key="${start.cluster} ${start.resource}">
      <${Badge} state=${start.verdict} /><a href=${link(start)}>${start.resource === "cpu" ? "CPU" : modelName(start.resource)} on ${start.cluster}</a>
      <span class="dim"><${Message} text=${start.message} namesFields /></span>
    </li>`)}
  </ul></div></section>`;
}
