// Back, Forward and a reload return to where the reader was. The browser cannot do that, as the rows come later.

import { route } from "./route.js";

const PATIENCE_MS = 10_000;

history.scrollRestoration = "manual";
let view = route.get().view, wanted = null, saving;

function restore() {
  wanted = history.state?.top == null ? null : { top: history.state.top, until: Date.now() + PATIENCE_MS };
  if (!wanted && route.get().view !== view) scrollTo(0, 0);
  view = route.get().view;
  clearTimeout(saving);
  setTimeout(approach);
}

function approach() {
  if (!wanted || Date.now() > wanted.until) return void (wanted = null);
  scrollTo(0, wanted.top);
  if (Math.abs(scrollY - wanted.top) < 1 && !document.querySelector("[aria-busy=true]")) wanted = null;
  else setTimeout(approach, 50);
}

function save() {
  if (!wanted) history.replaceState({ top: scrollY }, "");
}

addEventListener("hashchange", restore);
addEventListener("scroll", () => {
  clearTimeout(saving);
  saving = setTimeout(save, 100); // Browsers limit how often the history may be changed.
}, { passive: true });
addEventListener("click", save, { capture: true });
for (const name of ["wheel", "touchmove", "keydown"]) addEventListener(name, () => (wanted = null), { passive: true });
restore();
