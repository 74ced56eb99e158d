import { html } from "./lib.js";

const PATHS = {
  overview: "M4 6h16M4 12h10M4 18h13",
  nodes: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  jobs: "M9 6h11M9 12h11M9 18h11M4 6h.5M4 12h.5M4 18h.5",
  usage: "M12 4a8 8 0 1 0 8 8h-8zM16 3.5a8 8 0 0 1 4.5 4.5H16z",
  queues: "M12 4l8 4-8 4-8-4zM4 12l8 4 8-4M4 16l8 4 8-4",
  limits: "M4 17a8 8 0 1 1 16 0M12 17l4-6",
  problems: "M12 4l9 16H3zM12 10v4M12 17v.2",
  fit: "M8 5l11 7-11 7z",
  idle: "M20 14.5A8 8 0 1 1 9.5 4a6.5 6.5 0 0 0 10.5 10.5z",
  history: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5M12 8v4l3 2",
  filter: "M4 6h16M7 12h10M10 18h4",
  unfold: "M9 6l6 6-6 6",
  calendar: "M4 6h16v14H4zM4 10h16M8 3v4M16 3v4",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  me: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4 20a8 5 0 0 1 16 0",
  table: "M4 5h16v14H4zM4 10h16M10 5v14",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l4 4",
  clock: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM12 8v4l3 2",
  check: "M5 13l4 4L19 7",
  cross: "M6 6l12 12M18 6L6 18",
  pause: "M9 6v12M15 6v12",
  lock: "M6 11h12v9H6zM9 11V8a3 3 0 0 1 6 0v3",
  question: "M9 9a3 3 0 1 1 4.5 2.6c-1 .6-1.5 1.2-1.5 2.4M12 18v.2",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  theme: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM12 4v16M12 8h5M12 12h7M12 16h5",
};

export const Icon = ({ name }) => html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name] ?? PATHS.table} /></svg>`;
