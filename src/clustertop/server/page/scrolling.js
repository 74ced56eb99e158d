// Back, Forward and a reload return to where the reader was. The browser cannot do that, as the rows come later.

import { route } from "./route.js";

const PATIENCE_MS = 10_000, LOOKS_TO_SETTLE = 3;

history.scrollRestoration = "manual";
let view = route.get().view, wanted = null, saving;

function restore() {
  wanted = history.state?.top == null ? null : { top: history.state.top, until: Date.now() + PATIENCE_MS, looks: 0 };
  if (!wanted && route.get().view !== view) scrollTo(0, 0);
  view = route.get().view;
  clearTimeout(saving);
  setTimeout(approach);
}

function approach() {
  if (!wanted || Date.now() > wanted.until) return void (wanted = null);
  scrollTo(0, wanted.top);
  const isThere = Math.abs(scrollY - wanted.top) < 1 && !document.querySelector("[aria-busy=true]");
  // One look may still see the view that is being left.
  wanted.looks = isThere ? wanted.looks + 1 : 0;
  if (wanted.looks >= LOOKS_TO_SETTLE) wanted = null;
  else setTimeout(approach, 50);
}

function save() {
  if (!wanted) history.replaceState({ top: scrollY }, "");
}

// `hashchange` comes a moment after Back, and until then the old view's position could be saved in the new entry.
addEventListener("popstate", () => clearTimeout(saving));
addEventListener("hashchange", restore);
addEventListener("scroll", () => {
  clearTimeout(saving);
  saving = setTimeout(save, 100); // Browsers limit how often the history may be changed.
}, { passive: true });
addEventListener("click", save, { capture: true });
for (const name of ["wheel", "touchmove", "keydown"]) addEventListener(name, () => (wanted = null), { passive: true });
restore();
