// The frame around the views: navigation, refreshing, the theme and the keyboard.

import { ContactNote, Pulse, useBeat } from "./contact.js";
import { forgetToken, locked, notOwner, token, useApi } from "./data.js";
import { Icon } from "./icons.js";
import { flipTheme, html, render, useLayoutEffect, useRef } from "./lib.js";
import { Age, Answer, Message, Note, isFresh, oldAfterIn } from "./parts.js";
import { MomentPicker, PastBanner, ZONE } from "./past.js";
import { formIn } from "./request.js";
import { closePanel, linkTo, route } from "./route.js";
import "./scrolling.js";
import { SECTIONS, VIEWS } from "./views/index.js";
import { JobPanel } from "./views/job.js";
import { Login, OwnerOnly } from "./views/login.js";
import { rememberedWho } from "./views/me.js";
import { NodePanel } from "./views/node.js";

const currentView = () => VIEWS.find((entry) => entry.name === route.get().view) ?? VIEWS[0];

function App() {
  const { params } = route.use(), fleet = useApi("page/overview", { timezone: params.at && ZONE });
  const current = currentView(), section = SECTIONS.find(({ views }) => views.includes(current));
  useBeat(fleet);
  useLayoutEffect(() => {
    document.title = `${params.at ? "Past: " : ""}${current.title} · clustertop`;
    document.documentElement.classList.toggle("past", Boolean(params.at));
    const tab = document.querySelector(".views [aria-current]"); // On a phone, the last ones are beyond the edge.
    if (tab) tab.parentElement.scrollLeft = tab.offsetLeft + tab.offsetWidth - tab.parentElement.clientWidth;
  }, [current, params.at]);
  useFocusOnArrival(current);

  const hasToken = token.use(), isLocked = locked.use();
  if (notOwner.use()) return html`<${OwnerOnly} />`;
  if (isLocked) return html`<${Login} fleet=${fleet} />`;
  const standing = html`<${PastBanner} shown=${fleet.data?.at} /><${ContactNote} fleet=${fleet} />`;
  return html`
    <header class="frame">
      <button class="skip" type="button" onClick=${() => document.querySelector("main").focus()}>Skip to the content</button>
      <div class="top">
        <a class="brand" href=${linkTo("overview")}><img src="static/icon.svg" alt="" />clustertop</a>
        <nav class="sections" aria-label="Questions">${SECTIONS.map((entry, index) => html`
          <a href=${viewLink(entry.views[0])} aria-current=${entry === section ? "true" : null} title="Key ${index + 1}">
            <${Icon} name=${entry.icon} /><span class="long">${entry.question}</span><span class="short">${entry.short}</span>
          </a>`)}
        </nav>
        <${Pulse} fleet=${fleet} /><${MomentPicker} /><${ThemeButton} />
        ${hasToken && html`<button type="button" class="quiet" title="Forget the token" aria-label="Forget the token"
          onClick=${forgetToken}><${Icon} name="lock" /></button>`}
      </div>
      ${standing}
    </header>
    ${section.views.length > 1 && html`<nav class="views" aria-label="Views">${section.views.map((entry) => html`
      <a href=${viewLink(entry)} aria-current=${entry === current ? "page" : null}>${entry.title}</a>`)}
    </nav>`}
    <main tabindex="-1">
      ${fleet.data?.problem && html`<${Note} tone="bad"><${Message} text=${fleet.data.problem} /><//>`}
      <${Answer} of=${fleet}>${(data) => html`<${current.View} key=${current.name} view=${current} fleet=${data} params=${params} />`}<//>
    </main>
    <footer><a href="openapi.json">API</a>${!hasToken && html`<a href="metrics">Metrics</a>`}
      <span class="keys"><kbd>1</kbd>–<kbd>${SECTIONS.length}</kbd> views, again for the next <kbd>/</kbd> search <kbd>Esc</kbd> close</span>
    </footer>
    ${fleet.data && (params.node || params.job) && html`<${Panel} params=${params} fleet=${fleet.data}>${standing}<//>`}`;
}

/** A key or a link in the content leaves the focus nowhere, from where Tab would have to cross the whole header. */
function useFocusOnArrival(view) {
  const before = useRef(view);
  useLayoutEffect(() => {
    if (before.current !== view && !document.activeElement.closest("nav, dialog")) document.querySelector("main")?.focus({ preventScroll: true });
    before.current = view;
  }, [view]);
}

/** The cluster goes along to the next view, and so do a period and a described job, where that view has one too.
 * A view that asks who the reader is starts with what they told "Me". A namespace would narrow it, so that stays behind. */
function viewLink(view) {
  const { params } = route.get(), { cluster, since, until, during } = params;
  if (view.name === "overview" || view.name === "me") return linkTo(view.name);
  const { as, as_group } = params.as ? params : rememberedWho();
  return linkTo(view.name, {
    cluster, ...(view.is_past && { since, until, during }), ...(view.asksWho && { as, as_group }),
    ...(view.hasForm && currentView().hasForm && formIn(params)),
  });
}

function Panel({ params, fleet, children }) {
  const dialog = useRef(), Content = params.job ? JobPanel : NodePanel, name = params.job ?? params.node;
  useLayoutEffect(() => {
    const opener = document.activeElement, element = dialog.current;
    element.showModal();
    return () => {
      element.close();
      opener?.focus({ preventScroll: true });
    };
  }, []);
  useLayoutEffect(() => dialog.current.firstChild.focus(), [params.in, name]); // The link that led here has gone.
  const card = fleet.clusters.find(({ cluster }) => cluster === params.in);
  const cancel = (event) => { event.preventDefault(); closePanel(); };
  return html`<dialog ref=${dialog} class=${card && isFresh(card, fleet) ? "panel" : "panel faded"} aria-label=${name} onCancel=${cancel}
      onMouseDown=${({ target }) => target === dialog.current && closePanel()}>
    <div class="panel-body" tabindex="-1" autofocus>
      <div class="panel-top">
        <p class="eyebrow">${params.job ? "Job" : "Node"}${params.in && ` in ${params.in}`}${card?.observed_at && html`, read <${Age} time=${card.observed_at} oldAfter=${oldAfterIn(fleet)} />`}</p>
        <button type="button" class="quiet close" aria-label="Close" onClick=${closePanel}><${Icon} name="cross" /></button>
        ${children}
      </div>
      <${Content} key="${params.in} ${name}" fleet=${fleet} cluster=${params.in} name=${name} />
    </div>
  </dialog>`;
}

const ThemeButton = () => html`<button type="button" class="quiet" title="Light or dark" aria-label="Light or dark"
  onClick=${flipTheme}><${Icon} name="theme" /></button>`;

addEventListener("keydown", (event) => {
  const field = event.key === "Escape" && event.target.closest?.("main :is(input, select):not(.drop *)");
  if (field && !(field.type === "search" && field.value)) field.blur(); // The browser empties a search first.
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest?.("input, select, dialog")) return;
  const views = /^[1-9]$/.test(event.key) && SECTIONS[event.key - 1]?.views, search = document.querySelector("input[type=search]");
  if (views) location.hash = viewLink(views[(views.indexOf(currentView()) + 1) % views.length]);
  if (event.key === "/" && search) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});

render(html`<${App} />`, document.getElementById("app"));
