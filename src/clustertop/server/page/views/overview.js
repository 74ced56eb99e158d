// The first screen: what is free now.

import { amount, atLeast, className, counted, fullModelName, isAccelerator, number, tallied, tally, unitOf, wholeClass } from "../format.js";
import { Icon } from "../icons.js";
import { html, useState } from "../lib.js";
import { Age, Badge, Bar, FreeOf, Heading, Legend, Message, Outages, PARTS, Tries, freshClusters, lookOf, oldAfterIn, partWords, statusOf } from "../parts.js";
import { linkTo, route } from "../route.js";

const CLUSTERS_IN_A_CARD = 4, CLUSTERS_AT_THE_TOP = 10;
/** A cluster's meters stand in three columns, so that like is above like. */
const STACKS = [isAccelerator, (key) => key === "cpu", (key) => key !== "cpu" && !isAccelerator(key)];
const OUT_OF_SERVICE = "draining,down,unknown";
const URGENCY = { down: 0, stale: 1, partial: 2, reading: 3, ok: 4 };

export function Overview({ fleet, params }) {
  const clusters = new Map(fleet.clusters.map((cluster) => [cluster.cluster, cluster])), oldAfter = oldAfterIn(fleet);
  const inUse = PARTS.filter((part) => part !== "unknown" || fleet.classes.some((pool) => pool.parts.unknown));
  const summed = freshClusters(fleet);
  const urgentFirst = [...fleet.clusters].sort((a, b) => URGENCY[statusOf(a)] - URGENCY[statusOf(b)]);
  return html`
    <${Heading} title=${params.at ? "Free then" : "Free now"}><${Ages} clusters=${urgentFirst} oldAfter=${oldAfter} /><//>
    <${Outages} fleet=${fleet} stale="left out of the sums" tellsErrors tellsWarnings />
    ${fleet.classes.length > 0 && html`<section class="card totals" aria-label="The whole fleet">
      ${fleet.classes.map((pool) => html`<${Total} key=${pool.resource} pool=${pool} cluster=${summed} />`)}
    </section>`}
    ${fleet.models.length > 0 && html`<div class="heading"><h2>By model</h2><${Legend} parts=${inUse} /></div>`}
    <section class="models" aria-label="Accelerator models">
      ${fleet.models.map((pool) => html`<${Model} key=${pool.resource} pool=${pool} summed=${summed} clusters=${clusters} oldAfter=${oldAfter} />`)}
    </section>
    <div class="heading"><h2 id="clusters">By cluster</h2>${!fleet.models.length && html`<${Legend} parts=${inUse} />`}</div>
    <section class="card clusters" aria-label="Clusters">
      ${urgentFirst.map((cluster) => html`<${Cluster} key=${cluster.cluster} cluster=${cluster} oldAfter=${oldAfter} />`)}
    </section>`;
}

function Ages({ clusters, oldAfter }) {
  const toList = () => document.getElementById("clusters").scrollIntoView();
  const further = clusters.length - CLUSTERS_AT_THE_TOP;
  return html`<ul class="ages" aria-label="When each cluster was read">
    ${clusters.slice(0, CLUSTERS_AT_THE_TOP).map((cluster) => {
      const status = statusOf(cluster), [tone, icon] = lookOf(status);
      return html`<li key=${cluster.cluster}><button type="button" class=${tone} onClick=${toList}>
        <${Icon} name=${icon} /><b class="clip">${cluster.cluster}</b>${status !== "ok" && html`<em>${status}</em>`}
        ${cluster.observed_at && html`<${Age} time=${cluster.observed_at} oldAfter=${status === "stale" ? Infinity : oldAfter} />`}
      </button></li>`;
    })}
    ${further > 0 && html`<li><button type="button" onClick=${toList}>and ${number(further)} more</button></li>`}
  </ul>`;
}

/** In these, `behind` is the cluster and the resource that the figures are the sums of. */
function Waiting({ pool, behind }) {
  const text = `${atLeast(pool.resource, pool.waiting, pool.waiting_at_least)}${pool.waiting_at_least ? unitOf(pool.resource) : ""} waiting`;
  const about = isAccelerator(pool.resource) && pool.clusters.length ? "Asked for, by this model's name, by jobs that wait for room" : "Asked for by jobs that wait for room";
  return pool.waiting !== 0 && html`<a class=${pool.waiting_at_least ? "waiting" : "waiting unsure"} title=${about}
    href=${linkTo("jobs", { ...behind, counted: "waiting" })}><${Icon} name="clock" />${text}</a>`;
}

function Limited({ pool, behind }) {
  const text = `${atLeast(pool.resource, pool.waiting_on_limits, pool.waiting_on_limits_at_least)}${unitOf(pool.resource)} on limits`;
  return pool.waiting_on_limits_at_least > 0 && html`<a class="limited" href=${linkTo("jobs", { ...behind, counted: "limited" })}
    title="Asked for by jobs that a limit holds back"><${Icon} name="limits" />${text}</a>`;
}

const Demand = (props) => html`<span class="demand"><${Waiting} ...${props} /><${Limited} ...${props} /></span>`;

const nodesOf = (behind) => (only) => linkTo("nodes", { ...behind, ...only });

const Big = ({ pool, behind }) => html`<p class="big">${pool.counted ? html`<${FreeOf} resource=${pool.resource} figures=${pool} link=${nodesOf(behind)} />`
  : html`<b class="zero">?</b> <span>no fresh figures</span>`}</p>`;

function Total({ pool, cluster }) {
  const behind = { cluster, resource: wholeClass(pool.resource) };
  return html`<div class="total" data-resource=${pool.resource}>
    <h2>${className(pool.resource)}</h2>
    <${Big} pool=${pool} behind=${behind} />
    <${Bar} resource=${pool.resource} parts=${pool.parts} />
    <p class="under"><${Demand} pool=${pool} behind=${behind} /></p>
  </div>`;
}

function Model({ pool, summed, clusters, oldAfter }) {
  const [all, setAll] = useState(false), { resource, parts } = pool;
  const further = pool.clusters.length - CLUSTERS_IN_A_CARD, behind = { cluster: summed, resource };
  return html`<article class="card model" data-resource=${resource}>
    <header>
      <h3><a href=${linkTo("nodes", { resource })}>${fullModelName(resource)}</a></h3>
      <span class="tag">${className(resource, false)}</span>
    </header>
    <div class="spread"><${Big} pool=${pool} behind=${behind} /><${Demand} pool=${pool} behind=${behind} /></div>
    <${Bar} resource=${resource} parts=${parts} size="tall" />
    <p class="under dotted">${partWords(resource, { ...parts, free: 0 }).map((text) => html`<span>${text}</span>`)}</p>
    <ul>${pool.clusters.slice(0, all ? Infinity : CLUSTERS_IN_A_CARD).map((share) => {
      const cluster = clusters.get(share.cluster), stale = cluster.status === "stale";
      return html`<li key=${share.cluster} class=${stale ? "stale" : ""}>
        <a href=${linkTo("nodes", { cluster: share.cluster, resource })} title=${share.cluster}>${share.cluster}</a>
        ${stale ? html`<${Badge} state="stale" />`
          : pool.clusters.length > 1 ? html`<${Bar} resource=${resource} parts=${share.parts} />`
          : html`<${Age} time=${cluster.observed_at} oldAfter=${oldAfter} />`}
        ${(stale || pool.clusters.length > 1) && html`<${FreeOf} resource=${resource} figures=${share} link=${nodesOf({ cluster: share.cluster, resource })} />`}
      </li>`;
    })}</ul>
    ${further > 0 && html`<button type="button" class="link" aria-expanded=${all} onClick=${() => setAll(!all)}>
      ${all ? "Show fewer" : `and ${counted(further, "more cluster")}`}</button>`}
  </article>`;
}

function Cluster({ cluster, oldAfter }) {
  const name = cluster.cluster, about = [[cluster.scheduler, cluster.version].filter(Boolean).join(" "), cluster.via.length && `via ${cluster.via.join(", ")}`];
  const { nodes, nodes_out, running, pending } = cluster.counts ?? {};
  const counts = [
    nodes && [tallied(nodes, "node"), linkTo("nodes", { cluster: name })],
    nodes_out?.at_least && [`${tally(nodes_out)} out`, linkTo("nodes", { cluster: name, state: OUT_OF_SERVICE })],
    running && [`${tally(running)} running`, linkTo("jobs", { cluster: name, state: "running" })],
    pending && (pending.at_least || !pending.is_exact) && [`${tally(pending)} pending`, linkTo("jobs", { cluster: name, state: "pending" })],
  ].filter(Boolean);
  const meters = (wanted) => Object.entries(cluster.classes).filter(([key]) => wanted(key)).map(([key, figures]) => html`
    <div class="meter" key=${key}>
      <div class="spread"><span>${className(key)}</span><${FreeOf} resource=${key} figures=${figures} link=${nodesOf({ cluster: name, resource: wholeClass(key) })} /></div>
      <${Bar} resource=${key} parts=${figures.parts} />
    </div>`);
  const warnings = cluster.warnings.map((warning) => html`<li><${Message} text=${warning.message} /></li>`);
  return html`<article class="cluster ${cluster.status}" data-cluster=${name}>
    <div class="who">
      <div class="line"><h3><a href=${linkTo("nodes", { cluster: name })}>${name}</a></h3><${Badge} state=${statusOf(cluster)} />
        ${cluster.observed_at && html`<${Age} time=${cluster.observed_at} oldAfter=${oldAfter} />`}</div>
      <p class="dotted">${about.filter(Boolean).map((text) => html`<span>${text}</span>`)}${counts.map(([text, link]) => html`<a href=${link}>${text}</a>`)}</p>
      ${warnings.length > 1 ? html`<details open=${cluster.status === "partial"}><summary>${counted(warnings.length, "warning")}</summary><ul class="warnings">${warnings}</ul></details>`
        : html`<ul class="warnings">${warnings}</ul>`}
    </div>
    <div class="meters">
      ${cluster.error && html`<p class=${cluster.starting ? "trouble calm" : "trouble"}><${Message} text=${cluster.error} />
        ${!cluster.starting && !route.get().params.at && html` It was <${Tries} cluster=${cluster} />`}</p>`}
      ${cluster.observed_at && STACKS.map((wanted) => html`<div class="stack">${meters(wanted)}</div>`)}
    </div>
  </article>`;
}
