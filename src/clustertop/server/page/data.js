// Asking the server, again on every beat. Old figures stay on the screen until new ones come.

import { recall, remember, shared, useEffect, useRef, useState } from "./lib.js";
import { queryOf, route } from "./route.js";

const PATIENCE_MS = 90_000;
/** Sums over the past are costly and change slowly, so they sit out the beats of this long. */
const SLOW_MS = 60_000;
/** How often the page asks again by itself to get all of its parts from one state of the server. */
const MOST_CATCH_UPS = 3;

export const beat = shared(0);
export const second = shared(0);
export const token = shared(recall("token"));
/** While the server wants another token: `{refused}`, the one that it was last sent. */
export const locked = shared(null);
/** Whether the server has no token, and does not take this reader for its own user. */
export const notOwner = shared(false);

let clockOffset = 0;
/** By the server's clock, since a wall display's may be wrong. */
export const serverTime = () => Date.now() + clockOffset;
/** In a view of the past, ages count from the moment that is shown. */
export const secondsSince = (time) => ((Date.parse(route.get().params.at) || serverTime()) - Date.parse(time)) / 1000;

setInterval(() => document.hidden || second.set(second.get() + 1), 1000);

export const refresh = () => beat.set(beat.get() + 1);

const otherTabs = new BroadcastChannel(`clustertop:${location.pathname}:forget`);
otherTabs.onmessage = () => setToken(null);

export function setToken(value, lasting) {
  remember("token", value, lasting);
  token.set(value);
  refresh();
}

export function forgetToken() {
  setToken(null);
  otherTabs.postMessage(null);
}

/** Gives no `data` if the reply still has the ETag `known`. */
async function ask(url, known, signal) {
  const sent = token.get();
  const reply = await fetch(url, { headers: sent ? { Authorization: `Bearer ${sent}` } : {}, signal });
  const offset = Date.parse(reply.headers.get("Date")) - Date.now();
  clockOffset = Math.abs(offset) > 5000 ? offset : 0;
  if (sent === token.get() && (reply.ok || reply.status === 401)) locked.set(reply.ok ? null : { refused: sent });
  const etag = reply.headers.get("ETag");
  if (reply.ok || reply.status === 401) notOwner.set(false);
  if (reply.ok) return etag && etag === known ? { etag } : { data: await reply.json(), etag };
  const problem = await reply.json().catch(() => null), code = problem?.error?.code;
  if (code === "not_owner") notOwner.set(true);
  return { error: problem?.error?.message ?? `the server answered HTTP ${reply.status}`, code, passing: reply.status >= 500 };
}

const NO_ANSWER = { error: "the server does not answer", passing: true };
const urlOf = (path, params) => path + queryOf({ ...params, at: route.get().params.at });

/** Asks once, outside the beats. */
export const askOnce = (path, params) => ask(urlOf(path, params), null, AbortSignal.timeout(PATIENCE_MS)).catch(() => NO_ANSWER);

/** For each part of the screen, the ETag of what it shows, or null while it is asking. An ETag names one state of the server. */
const shownStates = new Map();
let catchUps = 0;

/** A part that was opened later than the others, as during a pause, must not show new figures under their old status. */
function keepTogether() {
  const etags = [...shownStates.values()];
  if (etags.includes(null)) return;
  if (new Set(etags).size <= 1) catchUps = 0;
  else if (catchUps > 0) {
    catchUps -= 1;
    refresh();
  }
}

/**
 * `{data, error, code, loading, heardAt, triedAt, underway}`. While `loading`, the data is that of the question before,
 * but never that of another moment. A null path asks nothing.
 */
export function useApi(path, params = {}, { isSlow = false } = {}) {
  const { at } = route.use().params, url = path && urlOf(path, params), beats = beat.use();
  const [state, setState] = useState({});
  const underway = useRef(null);

  useEffect(() => () => {
    underway.current?.abort();
    underway.current = null;
    shownStates.delete(underway);
  }, [url]);

  useEffect(() => {
    const isShown = state.url === url && !state.error, isRecent = isSlow && serverTime() - state.heardAt < SLOW_MS;
    if (!url || underway.current || (isShown && (at || isRecent))) return;
    const mine = (underway.current = Object.assign(new AbortController(), { since: serverTime() }));
    const timer = setTimeout(() => mine.abort(), PATIENCE_MS), followsState = !at && !isSlow;
    if (followsState) shownStates.set(underway, null);
    ask(url, isShown ? state.etag : null, mine.signal).catch(() => NO_ANSWER).then((outcome) => {
      clearTimeout(timer);
      if (underway.current !== mine) return;
      underway.current = null;
      const times = outcome.error ? { triedAt: mine.since } : { triedAt: mine.since, heardAt: serverTime() };
      const keepsData = outcome.error ? outcome.passing : !outcome.data;
      setState((before) => ({ ...(keepsData && before.url === url ? before : {}), ...outcome, ...times, url, at }));
      if (followsState && outcome.etag) shownStates.set(underway, outcome.etag);
      else shownStates.delete(underway);
      if (state.url !== url) catchUps = MOST_CATCH_UPS;
      keepTogether();
    });
  }, [url, beats]);

  if (!url) return {};
  const current = state.url === url ? state : {};
  return { ...current, data: state.at === at ? state.data : undefined, loading: state.url !== url, underway };
}
