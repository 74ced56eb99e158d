// Whether the figures on the screen are live, and if not, since when and what happens next.

import { refresh, second, serverTime } from "./data.js";
import { clockTime, duration, sentence } from "./format.js";
import { html, shared, useEffect } from "./lib.js";
import { Note } from "./parts.js";
import { route } from "./route.js";

const LONGEST_BEAT_SECONDS = 10;
/** A reply that takes longer than this is reported, although the page goes on waiting for it. */
const LATE_MS = 5000;

const paused = shared(false);
let nextBeatAt = null;

/** Asks for news about as often as the server reads its clusters. */
export function useBeat(fleet) {
  const isStarting = fleet.data?.clusters.some((card) => card.starting);
  const wanted = Math.max(1, Math.min(isStarting ? 1 : fleet.data?.interval ?? 3, LONGEST_BEAT_SECONDS));
  const seconds = paused.use() ? null : wanted;
  useEffect(() => {
    if (!seconds) return undefined;
    const ask = () => document.hidden || refresh(), plan = () => (nextBeatAt = serverTime() + seconds * 1000);
    const timer = setInterval(() => { plan(); ask(); }, seconds * 1000);
    plan();
    document.addEventListener("visibilitychange", ask);
    return () => {
      clearInterval(timer);
      document.removeEventListener("visibilitychange", ask);
    };
  }, [seconds]);
}

/** `live`, `past`, `paused`, `late` or `lost`, going by the answer that every view rests on. */
function useContact(fleet) {
  second.use();
  const isPaused = paused.use(), request = fleet.underway.current;
  if (request && serverTime() - request.since > LATE_MS) return "late";
  if (fleet.error && fleet.passing) return "lost";
  return route.get().params.at ? "past" : isPaused ? "paused" : "live";
}

function flipPause() {
  paused.set(!paused.get());
  if (!paused.get()) refresh();
}

const WORDS = { live: "Live", paused: "Paused", late: "No answer", lost: "Offline" };

export function Pulse({ fleet }) {
  const contact = useContact(fleet);
  return contact !== "past" && html`<button type="button" class="quiet pulse ${contact}" title=${paused.get() ? "Resume" : "Pause"}
    onClick=${flipPause}><i />${WORDS[contact]}</button>`;
}

/** It stands above every view and panel. The times change each second, so screen readers are not told of each change. */
export function ContactNote({ fleet }) {
  const contact = useContact(fleet), ago = (time) => duration((serverTime() - time) / 1000);
  const heard = fleet.heardAt && fleet.data ? `They were fetched at ${clockTime(fleet.heardAt)}, ${ago(fleet.heardAt)} ago. ` : "";
  const button = (text, onClick) => html`<button type="button" class="link" onClick=${onClick}>${text}</button>`;
  if (contact === "paused") {
    return html`<${Note} tone="warn contact" icon="pause"><b>Paused: these figures are not being updated.</b>${" "}
      <span aria-live="off">${heard}</span>${button("Resume", flipPause)}<//>`;
  }
  if (contact !== "late" && contact !== "lost") return null;
  const cause = contact === "late" ? "the server is slow to answer, or hangs" : fleet.error, request = fleet.underway.current;
  const next = paused.get() ? "" : `, and the next is in ${duration(Math.ceil((nextBeatAt - serverTime()) / 1000))}`;
  const tries = contact === "late" ? `The try at ${clockTime(request.since)} has had no reply for ${ago(request.since)}. `
    : `The last try was at ${clockTime(fleet.triedAt)}${next}. `;
  return html`<${Note} tone="bad contact"><b>${sentence(fleet.data ? `These figures are not being updated: ${cause}` : cause)}</b>${" "}
    <span aria-live="off">${heard}${tries}</span>${contact === "lost" && button("Try now", refresh)}<//>`;
}
