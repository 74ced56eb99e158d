// Choosing a moment or a period of the past. Both are kept in the URL, and shown in the browser's time zone.

import { serverTime } from "./data.js";
import { exactMoment } from "./format.js";
import { Icon } from "./icons.js";
import { html, useEffect, useRef } from "./lib.js";
import { change, filter, linkWith, route } from "./route.js";

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const MINUTE = 60_000, HOUR = 60 * MINUTE;
const PERIODS = [["6h", { since: "6h" }], ["24h", { since: "24h" }], ["7d", { since: "7d" }], ["30d", { since: "30d" }], ["Last month", { during: "last month" }]];
const RANGES = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });
const NO_PERIOD = { since: null, until: null, during: null };

export const isoOf = (time) => new Date(time).toISOString().replace(/\.\d+/, "");
/** As a `datetime-local` field has it. */
const fieldValue = (time) => new Date(time - new Date(time).getTimezoneOffset() * MINUTE).toISOString().slice(0, 16);
const shownNow = () => Date.parse(route.get().params.at) || serverTime();

export const periodIn = ({ since, until, during }) => ({ since, until, during, timezone: ZONE });

/** A period that would reach the present stays open, so that it follows the clock. */
export function showPeriod(start, end) {
  const beyond = Math.max(0, end - shownNow());
  filter({ during: null, since: isoOf(start - beyond), until: beyond ? null : isoOf(end) });
}

/** A small form that drops down from a button. Its fields start from `times`, by name, each time that it opens. */
function TimesForm({ summary, label, times, action, onChoose }) {
  const box = useRef();
  function fill({ target }) {
    if (target.open) for (const [name, , time] of times) target.querySelector("form").elements[name].value = fieldValue(time());
  }
  function submit(event) {
    event.preventDefault();
    box.current.open = false;
    onChoose(...times.map(([name]) => new Date(event.target.elements[name].value).getTime()));
  }
  function closeOnEscape({ key }) {
    if (key !== "Escape") return;
    box.current.open = false;
    box.current.firstChild.focus();
  }
  return html`<details ref=${box} class="drop" onToggle=${fill} onKeyDown=${closeOnEscape}>
    <summary aria-label=${label} title=${label}>${summary}</summary>
    <form class="card" onSubmit=${submit}>
      ${times.map(([name, text]) => html`<label class="field">${text}<input name=${name} type="datetime-local" required max="9999-12-31T23:59" /></label>`)}
      <p class="dim">In ${ZONE}</p><button class="primary">${action}</button>
    </form>
  </details>`;
}

export const MomentPicker = () => html`<${TimesForm} summary=${html`<${Icon} name="history" />`} label="Look at the past"
  times=${[["at", "Show this view as it was at", () => Date.parse(route.get().params.at) || serverTime() - HOUR]]}
  action="Go back" onChoose=${(time) => filter({ at: isoOf(time) })} />`;

/** `shown` is the moment as the server understood it. It replaces a time such as `2h`, which would move with the clock. */
export function PastBanner({ shown }) {
  const { at } = route.use().params, time = Date.parse(shown);
  useEffect(() => void (at && shown && at !== shown && change({ at: shown }, true)), [at, shown]);
  const step = (text, by) => time + by < serverTime() && html`<a href=${linkWith({ at: isoOf(time + by) })}>${text}</a>`;
  return at && html`<div class="past-banner" role="status">
    <${Icon} name="history" /><p><b>You are looking at the past:</b> ${shown ? exactMoment(shown) : at}</p>
    <span class="steps">${step("−1 h", -HOUR)}${step("+1 h", HOUR)}</span>
    <a class="now" href=${linkWith({ at: null })}>Back to now</a>
  </div>`;
}

/** `usual` is the period that the view has if none is chosen, and `period` is the one that the server answered for. */
export function PeriodPicker({ usual, period, children }) {
  const { since, until, during } = route.use().params, [start, end] = (period ?? []).map(Date.parse);
  const isChosen = (choice) => !until && choice.during === during && choice.since === (during ? undefined : since ?? usual);
  const times = [["since", "From", () => start || shownNow() - 24 * HOUR], ["until", "Until", () => end || shownNow()]];
  return html`<div class=${PERIODS.some(([, choice]) => isChosen(choice)) ? "period usual" : "period"}>
    <div class="switch" role="group" aria-label="Period">${PERIODS.map(([text, choice]) => html`
      <button type="button" aria-pressed=${isChosen(choice)} onClick=${() => filter({ ...NO_PERIOD, ...choice })}>${text}</button>`)}
    </div>
    <${TimesForm} summary=${html`<${Icon} name="calendar" /><span>${period ? RANGES.formatRange(start, end) : "Another period"}</span>`}
      times=${times} action="Show" onChoose=${(from, to) => filter({ during: null, since: isoOf(from), until: isoOf(to) })} />
    ${children}
  </div>`;
}
