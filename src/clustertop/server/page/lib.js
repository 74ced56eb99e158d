// The vendored libraries, and the browser's storage, which a privacy setting can forbid.

export const { h, render } = window.preact;
export const { useEffect, useLayoutEffect, useMemo, useRef, useState } = window.preactHooks;
export const html = window.htm.bind(h);

export function recall(key) {
  try {
    return sessionStorage.getItem(storageKey(key)) ?? localStorage.getItem(storageKey(key));
  } catch {
    return null;
  }
}

/** `null` forgets. Without `lasting`, it is kept until the tab closes. */
export function remember(key, value, lasting = true) {
  try {
    for (const storage of [sessionStorage, localStorage]) storage.removeItem(storageKey(key));
    if (value !== null) (lasting ? localStorage : sessionStorage).setItem(storageKey(key), value);
  } catch {
    // It then holds until the page is loaded again.
  }
}

// Several servers may share an origin, under different prefixes.
const storageKey = (key) => `clustertop:${location.pathname}:${key}`;

/** A value outside any component. `use()` reads it, and draws the component again when it changes. */
export function shared(value) {
  const listeners = new Set();
  return {
    get: () => value,
    set(next) {
      if (next === value) return;
      value = next;
      for (const listener of listeners) listener({});
    },
    use() {
      const redraw = useState()[1];
      useLayoutEffect(() => {
        listeners.add(redraw);
        return () => listeners.delete(redraw);
      }, []);
      return value;
    },
  };
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (prefersDark.matches ? "dark" : "light");

/** `light` or `dark`. It follows the system until the reader chooses the other. */
export const theme = shared(null);

function setTheme(chosen) {
  const own = chosen === systemTheme() ? null : chosen;
  document.documentElement.dataset.theme = own ?? "";
  remember("theme", own);
  theme.set(own ?? systemTheme());
}

export const flipTheme = () => setTheme((document.documentElement.dataset.theme || systemTheme()) === "dark" ? "light" : "dark");

setTheme(recall("theme"));
prefersDark.addEventListener("change", () => setTheme(recall("theme")));
