// The node map. Tiles have one size and are drawn only near the screen, so thousands of nodes scroll smoothly.

import { useApi } from "../data.js";
import { amount, className, classOf, counted, fullModelName, modelName, number, shortModel, tallied, wholeClass } from "../format.js";
import { Icon } from "../icons.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../lib.js";
import { Age, Answer, Badge, Bar, Check, ClusterSelect, Heading, Legend, Message, ModelSelect, Outages, PARTS, Search, Select, Signs, Spare, Switch, Toolbar, lookOf, oldAfterIn, statusOf } from "../parts.js";
import { filter, nodeLink } from "../route.js";
import { Tools } from "./tables.js";

const SIZES = { large: { width: 150, height: 76, gap: 8, rows: 3 }, small: { width: 58, height: 18, gap: 4, rows: 10 } };
const SMALL_FROM_NODES = 600, NAME_TAIL = 5;
const CELL_STATES = { a: "allocated", u: "unavailable", r: "restricted", f: "free", "?": "unknown" };
const OWN_CONTROLS = ["resource", "state", "free"];
const OWNER_MARKS = "ABCDEFGH";

export function NodeMap({ view, fleet, params }) {
  const { cluster, search, colour } = params;
  const filters = Object.fromEntries(view.controls.map(({ name }) => [name, params[name]]));
  const answer = useApi("page/map", { cluster, search, ...filters });
  const size = Object.hasOwn(SIZES, params.size) ? params.size : answer.data?.count.at_least > SMALL_FROM_NODES ? "small" : "large";
  const marks = useMarks(colour === "owner" ? answer.data?.owners : null);
  const [frame, width] = useWidth();
  const clusters = new Map(fleet.clusters.map((card) => [card.cluster, card]));
  const narrowed = search || Object.values(filters).some(Boolean);
  return html`
    <${Heading} title=${view.title} about=${answer.data?.count.at_least ? `${tallied(answer.data.count, "node")}, with a cell for each accelerator` : "\u00a0"}>
      <div class="switches">
        <${Switch} name="colour" label="Colour by" options=${[["", "By state"], ["owner", "By owner"]]} />
        <${Switch} name="size" label="Size" value=${size} options=${[["large", "Large"], ["small", "Small"]]} />
      </div>
    <//>
    <${Toolbar}>
      <${Search} label="Search nodes and owners" />
      <${Spare} name="cluster"><${ClusterSelect} fleet=${fleet} /><//>
      <${Spare} name="resource"><${ModelSelect} fleet=${fleet} name="resource" /><//>
      <${Spare} name="state"><${Select} name="state" label="State" options=${[["", "All states"], ...view.states.map((name) => [name, name])]} /><//>
      <${Spare} name="free"><${Check} name="free" label=${params.resource ? "With some of it free" : "With a free accelerator"} /><//>
      <${Tools} view=${{ controls: view.controls.filter(({ name, kind }) => kind === "from_link" && !OWN_CONTROLS.includes(name)) }} params=${params} />
    <//>
    <${Outages} fleet=${fleet} cluster=${cluster} tellsErrors />
    <div ref=${frame} class="map ${size}" onKeyDown=${moveFocus}><${Answer} of=${answer}>${(map) => html`
      ${marks ? html`<${Owners} owners=${map.owners} marks=${marks} />` : html`<${Legend} />`}
      ${size === "small" && html`<ul class="legend" aria-label="Outlines"><li><i class="cell outline down" />down or unknown</li><li><i class="cell outline draining" />draining</li></ul>`}
      ${narrowed && !map.count.at_least && map.clusters.some((area) => area.nodes) && html`
        <p class="empty card">No node passes these filters${map.count.is_exact ? "" : ", in what could be read"}.</p>`}
      ${map.clusters.filter((area) => !narrowed || area.nodes?.length !== 0).map((area) => html`
        <${Area} key=${area.cluster} area=${area} card=${clusters.get(area.cluster)} size=${size} width=${width} marks=${marks} wanted=${params.resource} oldAfter=${oldAfterIn(fleet)} />`)}`}
    <//></div>`;
}

/** A letter and a colour for each of the biggest owners, which stay theirs from one refresh to the next. */
function useMarks(owners) {
  const kept = useRef(new Map());
  return useMemo(() => {
    if (!owners) return null;
    const biggest = owners.slice(0, OWNER_MARKS.length).map((owner) => owner.name);
    const marks = new Map([...kept.current].filter(([name]) => biggest.includes(name)));
    const spare = [...OWNER_MARKS].filter((mark) => ![...marks.values()].includes(mark));
    for (const name of biggest) if (!marks.has(name)) marks.set(name, spare.shift());
    return (kept.current = marks);
  }, [owners]);
}

function useWidth() {
  const element = useRef(), [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry.contentRect.width));
    observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return [element, width];
}

function Owners({ owners, marks }) {
  const held = (owner) => Object.entries(owner.devices).map(([kind, count]) => counted(count, className(kind, false))).join(", ");
  return html`<ul class="legend" aria-label="Owners">
    ${owners.filter((owner) => marks.has(owner.name)).map((owner) => html`<li key=${owner.name}>
      <i class="cell owner-${marks.get(owner.name)}">${marks.get(owner.name)}</i>
      <button type="button" class="link" title=${held(owner)} onClick=${() => filter({ owner: owner.name })}>${owner.name}</button>
    </li>`)}
    <li><i class="cell other" />${owners.length > marks.size ? `${counted(owners.length - marks.size, "other")}, or unknown` : "owner unknown"}</li>
    <${Signs} parts=${PARTS.filter((part) => part !== "allocated")} />
  </ul>`;
}

const kindOf = (node) => node.strips.map(({ resource }) => fullModelName(resource)).join(" + ") || "No figures";

function Area({ area, card, size, width, marks, wanted, oldAfter }) {
  const { gap, rows, ...tile } = SIZES[size], nodes = area.nodes ?? [];
  const columns = Math.max(1, Math.floor((width + gap) / (tile.width + gap)));
  // A small tile has no room for its name or model, so those of one kind stand under a heading.
  const groups = useMemo(() => [...Map.groupBy(nodes, (node) => (size === "small" ? kindOf(node) : ""))], [area, size]);
  function group([kind, members]) {
    const blocks = [], ends = [...new Set([members[0].name, members.at(-1).name])];
    for (let start = 0; width && start < members.length; start += columns * rows) blocks.push(members.slice(start, start + columns * rows));
    return html`<div key=${kind} class="group" data-columns=${columns}>
      ${kind && html`<h3>${kind} <span class="dim">${counted(members.length, "node")}, ${ends.join(" to ")}</span></h3>`}
      ${blocks.map((block, index) => html`<${Block} key=${index} cluster=${area.cluster} nodes=${block} size=${size} columns=${columns} marks=${marks} wanted=${wanted} />`)}
    </div>`;
  }
  return html`<section class="area ${card?.status}" data-cluster=${area.cluster}>
    <div class="line"><h2>${area.cluster}</h2>
      ${card && card.status !== "ok" && html`<${Badge} state=${statusOf(card)} />`}
      ${area.nodes && html`<span class="dim">${tallied(area.count, "node")}</span>`}
      ${card?.observed_at && html`<${Age} time=${card.observed_at} oldAfter=${oldAfter} />`}
    </div>
    ${card?.error && html`<p class="trouble"><${Message} text=${card.error} /></p>`}
    ${!area.nodes && html`<p class="dim">Its nodes are not known.</p>`}
    ${groups.map(group)}
  </section>`;
}

function Block({ cluster, nodes, size, columns, marks, wanted }) {
  const element = useRef(), [near, setNear] = useState(false), { height, gap } = SIZES[size];
  useLayoutEffect(() => {
    const seen = (entries) => setNear(entries.at(-1).isIntersecting || element.current.contains(document.activeElement));
    const observer = new IntersectionObserver(seen, { rootMargin: "500px" });
    observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  const style = {
    height: `${Math.ceil(nodes.length / columns) * (height + gap)}px`, gap: `${gap}px`,
    gridTemplateColumns: `repeat(${columns}, minmax(0, 1fr))`, gridAutoRows: `${height}px`,
  };
  const link = nodeLink(cluster, "NODE");
  const tiles = useMemo(() => near && nodes.map((node) => tile(cluster, node, size, marks, wanted)), [near, nodes[0], nodes.length, size, marks, link]);
  return html`<div ref=${element} class="block" style=${style}>${tiles}</div>`;
}

function tile(cluster, node, size, marks, wanted) {
  const isWanted = ({ resource }) => wanted === resource || wanted === wholeClass(classOf(resource));
  const main = node.strips.find(isWanted) ?? node.strips.find((part) => part.free) ?? node.strips[0], [tone, icon] = lookOf(node.state);
  const free = ({ resource, free, total }) => `${amount(resource, free)} of ${amount(resource, total)} ${modelName(resource)} free`;
  const label = [`${node.name}: ${node.word ?? node.state}`, ...node.strips.map(free)].join(", ");
  const strips = html`<span class="strips">${node.strips.map((part) => strip(part, marks))}</span>`;
  return html`<a key=${node.name} class="tile ${node.state}" href=${nodeLink(cluster, node.name)} aria-label=${label} title=${label}>
    ${size === "small" ? strips : html`
      <span class="spread">${tileName(node.name)}${node.state !== "ready" && !node.word && html`<span class="mark ${tone}"><${Icon} name=${icon} /></span>`}</span>
      ${strips}
      <span class="spread caption">
        <span>${main ? (main.resource === "cpu" ? "CPU cores" : shortModel(main.resource)) : "no figures"}${node.strips.length > 1 && ` +${number(node.strips.length - 1)}`}</span>
        ${["ready", "restricted"].includes(node.state)
          ? main && html`<span class=${freeClass(main)}>${amount(main.resource, main.free)} free</span>`
          : html`<span class="mark ${tone}">${node.state}</span>`}
      </span>`}
  </a>`;
}

/** Without its domain. A name that is still too long loses its middle, because names differ at the end. */
function tileName(name) {
  const letters = [...name.replace(/^([^.]*[a-z][^.]*)\.[a-z][^:]*/i, "$1")], tail = letters.splice(-NAME_TAIL);
  return html`<b><span>${letters.join("")}</span>${tail.join("")}</b>`;
}

function freeClass({ free, cells, parts }) {
  if (!free) return "";
  return (cells ? cells.includes("f") : parts.free) ? "has-free" : "has-free guarded";
}

function strip({ resource, cells, owners = [], parts }, marks) {
  if (!cells) return html`<${Bar} resource=${resource} parts=${parts} />`;
  return html`<span class=${cells.length > 8 ? "strip crowded" : "strip"}>${[...cells].map((letter, index) => {
    const mark = marks && letter === "a" && (marks.get(owners[index]) ?? "");
    const look = mark ? `owner-${mark}` : mark === "" ? "other" : CELL_STATES[letter];
    return html`<i class="cell ${look}" title=${marks && owners[index]}>${mark || null}</i>`;
  })}</span>`;
}

function moveFocus(event) {
  const area = event.target.matches(".tile") && event.target.closest(".group"), columns = Number(area?.dataset?.columns);
  const step = area && { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const tiles = [...event.currentTarget.querySelectorAll(".tile")], from = tiles.indexOf(event.target);
  const own = [...area.querySelectorAll(".tile")], to = own[own.indexOf(event.target) + step];
  (to ?? tiles[tiles.indexOf(step < 0 ? own[0] : own.at(-1)) + Math.sign(step)] ?? tiles[from]).focus();
}
