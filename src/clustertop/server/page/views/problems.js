// The table of problems, with what each cause costs above it.

import { useApi } from "../data.js";
import { capital, className, counted, number, someOf } from "../format.js";
import { html } from "../lib.js";
import { freshClusters } from "../parts.js";
import { linkTo } from "../route.js";
import { TableView } from "./tables.js";

/** The causes whose own word says too little as a heading. */
const HEADINGS = { unknown: "State unknown", missing: "Cards missing", stranded: "Stranded without CPU or memory", fragmented: "Free, but not together", partial_gang: "Gangs partly placed" };

export function Problems({ view, fleet, params }) {
  const { causes = [], unseen = [] } = useApi("page/losses", { cluster: params.cluster }).data ?? {};
  const about = `${view.about}${unseen.length ? ` More may be lost in ${someOf(unseen)}.` : ""}`;
  return html`<${TableView} view=${view} fleet=${fleet} params=${params} about=${about} totals=${html`<${Losses} causes=${causes} cluster=${params.cluster || freshClusters(fleet)} />`} />`;
}

function Losses({ causes, cluster }) {
  const link = ({ cause }) => linkTo("problems", { cluster, cause });
  const lost = (loss) => Object.entries(loss.lost).map(([kind, count]) => `${number(count)} ${className(kind, count !== 1)}`).join(", ");
  return causes.length > 0 && html`<section class="card totals" aria-label="Losses by cause">${causes.map((loss) => html`
    <div class="total" key=${loss.cause}><h2>${HEADINGS[loss.cause] ?? capital(loss.cause)}</h2>
      <p class="big"><a href=${link(loss)}><b class="neutral">${counted(loss.nodes, "node")}</b></a></p>
      <p class="under">${lost(loss) || "no accelerator known to be"} lost</p>
    </div>`)}</section>`;
}
