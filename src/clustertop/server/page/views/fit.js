// "Where can I run?": a request, and the places that have room for it now.

import { useApi } from "../data.js";
import { amounts, counted, number, someOf } from "../format.js";
import { Icon } from "../icons.js";
import { html } from "../lib.js";
import { Answer, Message, Note, Sentences, Snippet } from "../parts.js";
import { RequestView, formIn } from "../request.js";
import { linkTo, nodeLink } from "../route.js";
import { Alternatives } from "./when.js";

const VERDICTS = { yes: ["good", "check"], no: ["bad", "cross"], unknown: ["warn", "question"] };
const MISSES_SHOWN = 8;

export const Fit = (props) => html`<${RequestView} ...${props} action="Find a place" takesCopies Outcome=${Outcome}
  prompt="Say what your job needs, to see which nodes could start it now and the lines that ask for them." />`;

function Outcome({ request, params }) {
  return html`<${Answer} of=${useApi("page/fit", request)}>${(data) => html`<${Verdict} ...${data} params=${params} />`}<//>`;
}

function Verdict({ headline, answer, further_places, notes, outlook, params }) {
  const [tone, icon] = VERDICTS[answer.verdict], further = new Map(Object.entries(further_places));
  const [nearest] = answer.misses; // Alternatives push the list of reasons off the screen, so the verdict then has the first.
  const byCluster = Map.groupBy(answer.places, (place) => place.cluster);
  return html`
    <div class="verdict ${tone}" role="status"><${Icon} name=${icon} /><div><p><${Message} text=${headline} namesFields /></p>
      ${!byCluster.size && nearest?.reasons.length > 0 && answer.alternatives.length > 0 && html`<p class="because">Nearest is ${nearest.node && `${nearest.node} on `}${nearest.cluster}: <${Reasons} of=${nearest} /></p>`}
    </div></div>
    ${[...byCluster].map(([cluster, places]) => html`<${Places} key=${cluster} cluster=${cluster} places=${places} further=${further.get(cluster)} isSweep=${answer.request.copies > 1} />`)}
    <${Alternatives} alternatives=${answer.alternatives} subject="It" />
    ${(!byCluster.size || answer.verdict === "no") && html`<${NoPlace} answer=${answer} outlook=${outlook} params=${params} />`}
    ${notes.length > 0 && html`<h2 class="dim">Not checked</h2><div class="warnings"><${Sentences} texts=${notes} /></div>`}`;
}

const Reasons = ({ of: miss }) => html`<${Message} text=${miss.reasons.map((reason) => reason.message).join("; ") || "unknown"} namesFields />`;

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

function NoPlace({ answer, outlook, params }) {
  const judged = answer.clusters.filter((cluster) => cluster.obstacles.length), isNever = answer.could_ever_fit === false;
  const forecast = linkTo("when", { ...formIn(params), copies: null, cluster: params.cluster });
  return html`
    ${outlook.length > 0 && html`<${Note} tone=${isNever ? "bad" : "warn"} icon=${isNever ? "cross" : "clock"}>
      <${Sentences} texts=${outlook} />${!isNever && html`<a href=${forecast}>See the forecast for each queue</a>`}
    <//>`}
    ${answer.misses.length > 0 && html`<section class="card places nearest"><h2>Nearest</h2><ul>${answer.misses.slice(0, MISSES_SHOWN).map((miss) => html`<li>
      <span>${miss.node && html`<a href=${nodeLink(miss.cluster, miss.node)}>${miss.node}</a> on `}${miss.cluster}</span>
      <span class="dim"><${Reasons} of=${miss} /></span>
    </li>`)}</ul></section>`}
    ${judged.length > 0 && html`<section class="card places"><h2>Nodes, by what stops them</h2><ul>
      ${judged.map((cluster) => html`<li><span>${cluster.cluster}</span><span class="chips">${cluster.obstacles.map(({ code, message }) => html`
        <span class="badge ${code === "fits" ? "good" : "plain"}">${message}</span>`)}</span></li>`)}
    </ul></section>`}`;
}
