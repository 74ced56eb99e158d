// Pieces that several views share. Every state has a shape or a word as well as its colour.

import { LABELS } from "./catalog.js";
import { askOnce, second, secondsSince } from "./data.js";
import { amount, atLeast, className, clockTime, counted, duration, fullModelName, isAccelerator, modelOf, moment, sentence, someOf, wholeClass } from "./format.js";
import { Icon } from "./icons.js";
import { html, useEffect, useRef, useState } from "./lib.js";
import { filter, route } from "./route.js";

export const PARTS = ["allocated", "unavailable", "unknown", "restricted", "free"];
const PART_NAMES = { restricted: "free but restricted" };
const BADGES = {
  ok: ["good", "check"], ready: ["good", "check"], open: ["good", "check"], running: ["busy", "fit"],
  partial: ["warn", "problems"], stale: ["warn", "clock"], pending: ["warn", "clock"], restricted: ["warn", "lock"],
  draining: ["warn", "pause"], stopped: ["warn", "pause"], closed: ["bad", "cross"], down: ["bad", "cross"],
  unknown: ["bad", "question"], held: ["plain", "pause"], suspended: ["plain", "pause"], reading: ["plain", "clock"],
  idle: ["warn", "idle"], ending: ["plain", "clock"], started: ["busy", "fit"], later: ["warn", "clock"],
  yes: ["good", "check"], now: ["good", "check"], no: ["bad", "cross"], never: ["bad", "cross"], not_needed: ["plain", "check"],
};
export const lookOf = (state) => BADGES[state] ?? ["warn", "problems"];

export function Badge({ state, text = state, tone }) {
  const [usualTone, icon] = lookOf(state);
  return html`<span class="badge ${tone ?? usualTone}"><${Icon} name=${icon} />${text}</span>`;
}

export const statusOf = (cluster) => (cluster.starting ? "reading" : cluster.status);

export const partWords = (resource, parts) =>
  PARTS.filter((part) => parts[part]).map((part) => `${amount(resource, parts[part])} ${PART_NAMES[part] ?? part}`);

export function Bar({ resource, parts, size = "" }) {
  const text = partWords(resource, parts).join(", ") || "nothing is known", shown = PARTS.filter((part) => parts[part] > 0);
  return html`<span class="bar ${size}" role="img" aria-label=${text} title=${text}>
    ${shown.length ? shown.map((part) => html`<i key=${part} class=${part} style=${{ flexGrow: parts[part] }} />`) : html`<i class="unknown" />`}
  </span>`;
}

export const freeLook = ({ parts }) => (parts.free ? "" : parts.restricted ? "guarded" : "zero");

/** Each figure leads to its nodes. `link` is given the filter that tells the two apart. */
export function FreeOf({ resource, figures, link }) {
  const free = atLeast(resource, figures.free, figures.free_at_least);
  return html`<span class="free-of">
    <b class=${freeLook(figures)}>${figures.free_at_least ? html`<a class="to-free" href=${link({ free: true })}>${free}</a>` : free}</b>
    <span> free of <a class="to-total" href=${link({})}>${amount(resource, figures.total)}</a></span>
  </span>`;
}

export const Signs = ({ parts }) => parts.map((part) => html`<li><i class="cell ${part}" />${PART_NAMES[part] ?? part}</li>`);
export const Legend = ({ parts = PARTS }) => html`<ul class="legend" aria-label="Legend"><${Signs} parts=${parts} /></ul>`;

/** The age beyond which figures are old, whatever their status: those of a saved file, or of a slow hub. */
export const oldAfterIn = (fleet) => 3 * fleet.interval + 60;

export const isFresh = (cluster, fleet) => !cluster.error && secondsSince(cluster.observed_at) <= oldAfterIn(fleet);

/** The value of the filter `cluster` that leaves out those which are stale, as sums do. It is null if none is. */
export const freshClusters = ({ clusters }) =>
  (clusters.some(({ status }) => status === "stale") ? clusters.filter(({ error }) => !error).map(({ cluster }) => cluster).join(",") : null);

const agoWord = () => (route.get().params.at ? "before" : "ago");

/** With `oldAfter` seconds, an age beyond that stands out. */
export function Age({ time, oldAfter = Infinity }) {
  second.use();
  const seconds = secondsSince(time);
  return html`<time class=${seconds > oldAfter ? "age old" : "age"} datetime=${time} title=${moment(time)}>
    ${seconds > oldAfter && html`<${Icon} name="clock" />`}${duration(seconds)}\u00a0${agoWord()}
  </time>`;
}

export const Note = ({ tone = "warn", icon = "problems", children }) =>
  html`<div class="note ${tone}" role=${tone.startsWith("bad") ? "alert" : "status"}><${Icon} name=${icon} /><div>${children}</div></div>`;

/** Says which clusters a view of `kind` cannot speak for, so that none looks empty or fresh when it is not.
 * It has their errors and warnings too, unless the view `tellsErrors` or `tellsWarnings` itself. */
export function Outages({ fleet, cluster: only, kind, stale = "shown as last seen", tellsErrors, tellsWarnings }) {
  const chosen = fleet.clusters.filter((cluster) => !only || cluster.cluster === only), oldAfter = oldAfterIn(fleet);
  const is = (status) => (cluster) => statusOf(cluster) === status;
  const isOld = (cluster) => !cluster.error && secondsSince(cluster.observed_at) > oldAfter;
  const withAge = (cluster) => `${cluster.cluster} (${duration(secondsSince(cluster.observed_at))} ${agoWord()})`;
  const lines = [
    [is("down"), "Down, so not shown"],
    [is("stale"), `Stale, so ${stale}`, withAge],
    [is("partial"), "Read only in part"],
    [is("reading"), "Still being read"],
    [(cluster) => cluster.unlisted.includes(kind), `No list of ${kind}`],
    [isOld, "Old figures", withAge],
  ].map(([test, words, label = (cluster) => cluster.cluster]) => [chosen.filter(test).map(label), words])
    .filter(([names]) => names.length);
  const failing = route.get().params.at ? [] : chosen.filter((cluster) => cluster.error && !cluster.starting);
  const warnings = tellsWarnings ? [] : warningsOf(chosen);
  return (lines.length > 0 || warnings.length > 0) && html`<${Note}><ul class="outages">
    ${lines.map(([names, words]) => html`<li>${words}: <b title=${names.join(", ")}>${someOf(names)}</b></li>`)}
  </ul>
  ${failing.slice(0, MOST_UNFOLDED).map((cluster) => html`<p class="tries" key=${cluster.cluster}>
    ${cluster.cluster}: ${!tellsErrors && html`<${Message} text=${cluster.error} /> It was `}<${Tries} cluster=${cluster} /></p>`)}
  <${Folded} texts=${warnings} unfolded=${warnings.length === 1 ? 1 : 0} /><//>`;
}

/** A warning that several clusters share is given once. */
function warningsOf(clusters) {
  const all = clusters.flatMap(({ cluster, warnings }) => warnings.map(({ message }) => ({ cluster, message })));
  return [...Map.groupBy(all, ({ message }) => message)].map(([message, alike]) => `${someOf(alike.map(({ cluster }) => cluster))}: ${message}`);
}

/** When a cluster that does not answer was last tried, and when it will be again. A hub does not tell the second. */
export function Tries({ cluster: { tried_at, next_try_at } }) {
  second.use();
  const ahead = Math.ceil(-secondsSince(next_try_at));
  const next = next_try_at && (ahead > 0 ? `; the next try is in ${duration(ahead)}` : `; the next try was due at ${clockTime(next_try_at)}`);
  return html`<span aria-live="off">last tried at ${clockTime(tried_at)}, ${duration(secondsSince(tried_at))} ago${next}.</span>`;
}

/** In place of a job or node that is not there. Only a cluster that was read in full can say that it has `gone`. */
export function Missing({ of: { clusters }, kind, gone }) {
  const sure = clusters.every((cluster) => cluster.status === "ok" && !cluster.unlisted.includes(kind));
  return html`<p class="empty">${sure ? gone : `It is not among the ${kind} that could be read.`}</p>`;
}

const withFields = (text) => text.replace(/(?:--([a-z-]+)|(?<=[ (])-n\b)(?: [A-Z]{3,}\b)?/g, (flag, name = "queue") => {
  const field = name.replaceAll("-", "_");
  return Object.hasOwn(LABELS, field) ? `“${LABELS[field]}”` : flag;
});

/** The server writes a moment in UTC, whereas everything else on the page is in the browser's zone. */
export const withLocalTimes = (text) => text.replace(/\b(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(?::\d\dZ| UTC)/g, (_, day, time) => moment(`${day}T${time}Z`));

/** A text of the server's, in which commands stand between backticks. With `namesFields`, a flag becomes its field. */
export const Marked = ({ text, namesFields }) =>
  text.split(/`([^`]+)`/).map((piece, index) => (index % 2 ? html`<code>${piece}</code>` : withLocalTimes(namesFields ? withFields(piece) : piece)));

export const Message = ({ text, namesFields }) => html`<${Marked} text=${sentence(text)} namesFields=${namesFields} />`;

export const Sentences = ({ texts }) => html`<ul>${texts.map((text) => html`<li><${Message} text=${text} namesFields /></li>`)}</ul>`;

const MOST_UNFOLDED = 3;

const Folded = ({ texts, unfolded }) => html`<${Sentences} texts=${texts.slice(0, unfolded)} />${texts.length > unfolded && html`
  <details><summary>${counted(texts.length - unfolded, unfolded ? "more warning" : "warning")}</summary><${Sentences} texts=${texts.slice(unfolded)} /></details>`}`;

export const Warnings = ({ texts }) => texts.length > 0 && html`<${Note} tone="warn caveats">
  <${Folded} texts=${texts} unfolded=${texts.length > MOST_UNFOLDED ? MOST_UNFOLDED - 1 : MOST_UNFOLDED} /><//>`;

/** The server's codes for a history that it cannot show. That is how it was set up, and no fault. */
const WITHOUT_HISTORY = { no_history: "There is no history to show", history_not_shared: "The history is not shared" };

/** Draws `children(data)` once there is some. */
export function Answer({ of: { data, error, code, loading }, children }) {
  if (error && Object.hasOwn(WITHOUT_HISTORY, code)) {
    return html`<div class="empty card" role="status"><h2>${WITHOUT_HISTORY[code]}</h2><p><${Message} text=${error} /></p></div>`;
  }
  if (!data && error) return html`<${Note} tone="bad outdated"><${Message} text=${error} /><//>`;
  if (!data) return html`<p class="empty" role="status" aria-busy="true">Loading…</p>`;
  return html`<div class="answer" aria-busy=${loading}>
    ${error && html`<${Note} tone="bad outdated">These figures are not being updated: ${error}.<//>`}${children(data)}
  </div>`;
}

/** Saves all the rows of a view, in each form that it has. */
export function Download({ view, params }) {
  const [error, setError] = useState(null);
  async function save(form) {
    const { data, error: failure } = await askOnce(`page/files/${view.name}`, { ...params, form });
    setError(failure);
    if (!data) return;
    const href = URL.createObjectURL(new Blob([data.text], { type: data.media_type }));
    Object.assign(document.createElement("a"), { href, download: data.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  return html`<div class="downloads">${error && html`<span class="trouble" role="alert">Not saved: ${error}.</span>`}
    ${view.downloads.map((form) => html`<button type="button" aria-label="Download ${form.toUpperCase()}" onClick=${() => save(form)}>
      <${Icon} name="download" />${form.toUpperCase()}</button>`)}
  </div>`;
}

export const Heading = ({ title, about, children }) =>
  html`<div class="heading"><div><h1>${title}</h1>${about && html`<p>${about}</p>`}</div>${children}</div>`;

/** A view's filters. A phone has no room for them all, so there it folds away each `Spare` that is not set. */
export function Toolbar({ children }) {
  const [isOpen, setOpen] = useState(false);
  return html`<div class=${isOpen ? "tools" : "tools folded"}>
    <button type="button" class="unfold" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}><${Icon} name="filter" />Filters</button>
    ${children}
  </div>`;
}

export const Spare = ({ name, isShown = route.get().params[name], children }) => html`<div class=${isShown ? "tool" : "tool spare"}>${children}</div>`;

export function Search({ label }) {
  const wanted = route.use().params.search ?? "";
  const [text, setText] = useState(wanted), timer = useRef();
  useEffect(() => void (timer.current || setText(wanted)), [wanted]);
  useEffect(() => () => clearTimeout(timer.current), []);
  function typed({ target }) {
    setText(target.value);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => {
      timer.current = null;
      filter({ search: target.value }, true);
    }, 200);
  }
  return html`<label class="search"><${Icon} name="search" />
    <input type="search" aria-label=${label} placeholder=${label} maxlength="200" value=${text} onInput=${typed} />
    <kbd aria-hidden="true">/</kbd>
  </label>`;
}

/** A setting in the URL. `options` are [value, text] pairs, of which the first is the default. */
export function Select({ name, label, options }) {
  const value = route.use().params[name] ?? "";
  const all = !value || options.some(([option]) => option === value) ? options : [...options, [value, value]];
  return html`<select aria-label=${label} value=${value} onChange=${({ target }) => filter({ [name]: target.value })}>
    ${all.map(([option, text]) => html`<option key=${option} value=${option}>${text}</option>`)}
  </select>`;
}

export const ClusterSelect = ({ fleet }) =>
  (fleet.clusters.length > 1 || route.get().params.cluster) && html`<${Select} name="cluster" label="Cluster"
    options=${[["", "All clusters"], ...fleet.clusters.map((cluster) => [cluster.cluster, cluster.cluster])]} />`;

/** As the setting `resource` it picks exactly one model. As `model` it picks by words, like the flag of that name. */
export function ModelSelect({ fleet, name = "model" }) {
  const classes = name === "model" ? [] : fleet.classes.map(({ resource }) => [wholeClass(resource), isAccelerator(resource) ? `All ${className(resource)}` : className(resource)]);
  const models = fleet.models.filter(({ resource }) => name !== "model" || modelOf(resource)).map(({ resource }) => [resource, fullModelName(resource)]);
  return html`<${Select} name=${name} label="Model" options=${[["", "All models"], ...models, ...classes]} />`;
}

export function Switch({ name, label, options, value = route.get().params[name] ?? "" }) {
  return html`<div class="switch" role="group" aria-label=${label}>
    ${options.map(([option, text]) =>
      html`<button type="button" aria-pressed=${option === value} onClick=${() => filter({ [name]: option })}>${text}</button>`)}
  </div>`;
}

/** A setting in the URL that is on or off. */
export const Check = ({ name, label }) => html`<label class="check">
  <input type="checkbox" checked=${route.get().params[name] === "true"} onChange=${({ target }) => filter({ [name]: target.checked || null })} />${label}
</label>`;

/** A browser would break a line after the dashes of a flag. */
const wholeFlags = (text) => text.split(/(?<= )(--?[a-z]\S*)/).map((piece, index) => (index % 2 ? html`<span>${piece}</span>` : piece));

export function Snippet({ text, label }) {
  const [outcome, setOutcome] = useState(null), code = useRef();
  const hasLines = text.trim().includes("\n"); // Wrapping would spoil YAML's indentation, so it scrolls.
  async function copy() {
    getSelection().selectAllChildren(code.current);
    // The clipboard's own interface is missing on plain HTTP.
    const done = await (navigator.clipboard?.writeText(text).then(() => true, () => false) ?? document.execCommand("copy"));
    setOutcome(done ? "Copied" : "Selected");
    setTimeout(() => setOutcome(null), 2000);
  }
  return html`<div class="snippet" role="group" aria-label=${label}>
    <pre class=${hasLines ? "lines" : null} tabindex=${hasLines ? 0 : null}><code ref=${code}>${wholeFlags(text)}</code></pre>
    <button type="button" onClick=${copy} aria-live="polite"><${Icon} name=${outcome ? "check" : "copy"} />${outcome ?? "Copy"}</button>
  </div>`;
}

/** [label, value] pairs. Those without a value are left out. */
export const Facts = ({ facts }) =>
  facts.length > 0 && html`<dl class="facts">${facts.filter(([, value]) => value).map(([label, value]) => html`<dt>${label}</dt><dd>${value}</dd>`)}</dl>`;
