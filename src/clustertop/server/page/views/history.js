// What was allocated, free and waited for, as a chart for each cluster and class of resource.

import { Chart } from "../chart.js";
import { useApi } from "../data.js";
import { className, fullModelName, modelOf } from "../format.js";
import { html } from "../lib.js";
import { Answer, ClusterSelect, Download, Heading, Select, Warnings } from "../parts.js";
import { PeriodPicker, ZONE, periodIn, showPeriod } from "../past.js";

const STEPS = 200;
/** Each move is the new start and end, as shares of the period that is shown. */
const MOVES = [["Earlier", -0.5, 0.5], ["Zoom in", 0.25, 0.75], ["Zoom out", -0.5, 1.5], ["Later", 0.5, 1.5]];

/** From the first to the last step of which anything is known, in milliseconds. */
function recordedIn(charts) {
  const known = charts.flatMap(({ steps }) => steps.filter((step) => step.at(-1) > 0));
  return [Math.min(...known.map(([start]) => start)) * 1000, Math.max(...known.map(([start, seconds]) => start + seconds)) * 1000];
}

export function History({ view, fleet, params }) {
  const { cluster, resource } = params, asked = { ...periodIn(params), cluster, resource, steps: STEPS };
  const answer = useApi("page/charts", asked, { isSlow: true }), period = answer.data?.period;
  const [start, end] = (period ?? []).map(Date.parse), at = (share) => start + share * (end - start);
  const [first, last] = recordedIn(answer.data?.charts ?? []), isMostlyBlank = first < last && last - first < (end - start) / 2;
  const classes = fleet.classes.filter((pool) => pool.resource !== "storage").map((pool) => [pool.resource, className(pool.resource)]);
  // Here a plain `gpu` is the whole class, so the cards of unknown model cannot be chosen alone.
  const models = fleet.models.filter((pool) => modelOf(pool.resource)).map((pool) => [pool.resource, fullModelName(pool.resource)]);
  return html`
    <${Heading} title=${view.title} about=${view.about}>${answer.data && html`<${Download} view=${view} params=${asked} />`}<//>
    <${PeriodPicker} usual=${view.usual_period} period=${period}>
      <div class="switch" role="group" aria-label="Move and zoom">${MOVES.map(([text, from, to]) => html`
        <button type="button" disabled=${!period} onClick=${() => showPeriod(at(from), at(to))}>${text}</button>`)}
      </div>
    <//>
    <div class="tools"><${ClusterSelect} fleet=${fleet} />
      <${Select} name="resource" label="Resource" options=${[["", "Accelerators and CPUs"], ...classes, ...models]} />
    </div>
    <${Answer} of=${answer}>${({ charts, empty, step, warnings }) => html`
      <${Warnings} texts=${warnings} />
      ${empty ? html`<p class="empty card">${empty}</p>` : html`
        <p class="dim step">Steps of ${step}, in ${ZONE}. Drag over a chart to zoom, or click to see the cluster as it was.
          ${isMostlyBlank && html` <button type="button" class="link" onClick=${() => showPeriod(first, last)}>Show only what was recorded</button>`}</p>
        <div class="charts">${charts.map((chart) => html`<${Chart} key="${chart.cluster} ${chart.resource}" chart=${chart} />`)}</div>`}`}
    <//>`;
}
