// One chart of the history, drawn by uPlot. Dragging over it zooms, and a click opens the cluster as it was.

import { exactMoment, moment, number } from "./format.js";
import { html, theme, useLayoutEffect, useMemo, useRef, useState } from "./lib.js";
import { isoOf, showPeriod } from "./past.js";
import { linkTo } from "./route.js";

const FIGURES = ["total", "allocated", "free", "waiting"];
/** Demand can be many times what is installed, so it has a pane and a scale of its own. */
const PANES = [{ figures: ["allocated", "free", "total"], height: 170 }, { figures: ["waiting"], height: 95, hasTimes: true }];
const LINES = { allocated: { isFilled: true }, free: { width: 2 }, total: { dash: [6, 5] }, waiting: { isFilled: true } };
const SHORTEST_ZOOM_SECONDS = 60, LEAST_DRAG = 6;
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

const stepOf = ([start, seconds, total, allocated, free, waiting, known, coverage]) =>
  ({ start, end: start + seconds, total, allocated, free, waiting, known, coverage });
const asItWas = (cluster, seconds) => linkTo("nodes", { cluster, at: isoOf(seconds * 1000) });
const figure = (value) => (value == null ? "?" : number(Math.round(value * 10) / 10));

export function Chart({ chart: { cluster, title, means, steps: sent } }) {
  const steps = useMemo(() => sent.map(stepOf), [sent]), frame = useRef(), colours = theme.use();
  const [pointed, setPointed] = useState(null), [hasTable, setHasTable] = useState(false);
  useLayoutEffect(() => {
    const plots = PANES.map((pane) => plot(frame.current, pane, steps, cluster, setPointed));
    const observer = new ResizeObserver(() => plots.forEach((drawn) => drawn.setSize({ width: frame.current.clientWidth, height: drawn.height })));
    observer.observe(frame.current);
    return () => {
      observer.disconnect();
      for (const drawn of plots) drawn.destroy();
    };
  }, [steps, colours]);
  const step = steps[pointed], name = `${cluster}: ${title}`;
  return html`<section class="card chart" data-cluster=${cluster}>
    <div class="line"><h2>${name}</h2><p class="dim">on average ${means}</p></div>
    <ul class="legend readout">
      ${FIGURES.map((key) => html`<li><i class="sign for-${key}" />${key}${step && html` <b>${figure(step[key])}</b>`}</li>`)}
      <li><i class="sign for-gap" />not recorded</li>
      <li class="time">${step && `${moment(step.start * 1000)}${step.coverage < 1 ? `, ${step.known} known` : ""}`}</li>
    </ul>
    <div ref=${frame} class="plots" role="img" aria-label="${name}, on average ${means}. The table below has the figures." />
    <details onToggle=${({ target }) => setHasTable(target.open)}><summary>As a table</summary>
      ${hasTable && html`<${Steps} cluster=${cluster} name=${name} steps=${steps} />`}
    </details>
  </section>`;
}

const Steps = ({ cluster, name, steps }) => html`<div class="scroll steps"><table class="plain" aria-label=${name}>
  <thead><tr><th scope="col">From</th>${[...FIGURES, "known"].map((key) => html`<th scope="col" class="numeric">${key}</th>`)}</tr></thead>
  <tbody>${steps.map((step) => html`<tr key=${step.start}>
    <th scope="row"><a href=${asItWas(cluster, step.start)}>${exactMoment(step.start * 1000)}</a></th>
    ${FIGURES.map((key) => html`<td class="numeric">${figure(step[key])}</td>`)}<td class="numeric">${step.known}</td>
  </tr>`)}</tbody>
</table></div>`;

/** A canvas cannot use the style sheet's variables, so each is worked out on an element. */
function colourOf(element, name) {
  element.style.color = `var(--${name})`;
  return getComputedStyle(element).color;
}

const faded = (colour, opacity) => colour.replace("rgb(", "rgba(").replace(")", `, ${opacity})`);

/** Each step is a level line between two points, so that a gap begins and ends exactly where its steps do. */
function plot(frame, { figures, height, hasTimes }, steps, cluster, onPoint) {
  const colour = (name) => colourOf(frame, name), gapColour = colour("unavailable");
  const times = steps.flatMap(({ start, end }) => [start, end - 0.001]);
  const data = [times, ...figures.map((key) => steps.flatMap((step) => [step[key], step[key]]))];
  const axis = { stroke: colour("dim"), grid: { stroke: colour("rule"), width: 1 }, ticks: { show: false }, font: "12px system-ui, sans-serif" };
  const line = (key) => {
    const stroke = colour(`chart-${key}`), { isFilled, width = 1.5, dash } = LINES[key];
    return { stroke, width, dash, fill: isFilled ? faded(stroke, 0.3) : undefined, points: { show: false } };
  };
  const drawn = new window.uPlot({
    width: frame.clientWidth, height, legend: { show: false }, padding: [10, 18, hasTimes ? 0 : 8, 0],
    series: [{}, ...figures.map(line)],
    scales: { y: { range: (_, least, most) => [0, Math.max(most ?? 0, 1) * 1.05] } },
    axes: [
      { ...axis, size: hasTimes ? 28 : 0, space: 75, values: (_, ticks) => ticks.map((tick) => (hasTimes ? tickText(tick) : "")) },
      { ...axis, size: 46, space: 24, values: (_, ticks) => ticks.map((tick) => COMPACT.format(tick)) },
    ],
    cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: LEAST_DRAG } },
    hooks: {
      drawClear: [(self) => shadeGaps(self, steps, figures, gapColour)],
      setCursor: [({ cursor }) => onPoint(cursor.idx == null ? null : Math.floor(cursor.idx / 2))],
      setSelect: [zoom],
    },
  }, data, frame);
  // uPlot swallows the click that ends a drag.
  drawn.over.addEventListener("click", ({ offsetX }) => (location.hash = asItWas(cluster, drawn.posToVal(offsetX, "x"))));
  return drawn;
}

function tickText(seconds) {
  const time = new Date(seconds * 1000);
  if (!time.getHours() && !time.getMinutes() && !time.getSeconds()) return time.toLocaleDateString(undefined, { day: "numeric", month: "short" });
  return time.toLocaleTimeString(undefined, { hourCycle: "h23", timeStyle: time.getSeconds() ? "medium" : "short" });
}

function zoom(drawn) {
  const { left, width } = drawn.select, start = drawn.posToVal(left, "x"), end = drawn.posToVal(left + width, "x");
  if (width >= LEAST_DRAG) showPeriod(start * 1000, Math.max(end, start + SHORTEST_ZOOM_SECONDS) * 1000);
}

/** The less is known of a step, the darker its ground, so that a gap is never taken for zero. */
function shadeGaps(drawn, steps, figures, colour) {
  const { ctx, bbox } = drawn, position = (time) => Math.round(drawn.valToPos(time, "x", true));
  ctx.save();
  for (const step of steps) {
    const unknown = figures.every((key) => step[key] == null) ? 1 : 1 - step.coverage;
    ctx.fillStyle = faded(colour, 0.3 * unknown);
    if (unknown) ctx.fillRect(position(step.start), bbox.top, position(step.end) - position(step.start), bbox.height);
  }
  ctx.restore();
}
