// Numbers as the command line prints them, in cores and GiB. Amounts round down, so that what looks free is free.

import { CLASSES } from "./catalog.js";

export const UNKNOWN = "?";
export const NONE = "–";

const CORE = 1000, GIB = 2 ** 30;
const CLASS_ORDER = Object.keys(CLASSES);
const NUMBERS = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });

export const classOf = (key) => key.split("/")[0];
export const modelOf = (key) => key.slice(classOf(key).length + 1);
const isBytes = (key) => CLASSES[key]?.is_bytes;
export const isAccelerator = (key) => CLASSES[classOf(key)]?.is_accelerator;
export const isWholeDevice = (key) => CLASSES[classOf(key)]?.is_whole_device;

export function number(value) {
  if (value == null) return UNKNOWN;
  const size = Math.abs(value), scale = size >= 100 ? 1 : size >= 1 ? 10 : 1000;
  const shown = Math.trunc(value * scale + Math.sign(value) * 1e-9) / scale;
  return value && !shown ? "<0.001" : NUMBERS.format(shown);
}

/** Puts separators into the figures of a cell that the server has written. */
export const grouped = (text) => text.replace(/(?<![\d.])\d{4,}/g, (digits) => NUMBERS.format(BigInt(digits)));

export const unitOf = (key) => (isBytes(key) ? "\u00a0GiB" : "");
export const bareAmount = (key, value) => (value == null ? UNKNOWN : number(value / (key === "cpu" ? CORE : isBytes(key) ? GIB : 1)));
export const amount = (key, value) => (value == null ? UNKNOWN : bareAmount(key, value) + unitOf(key));

/** A figure that may be known only as a lower bound, without its unit. */
export const atLeast = (key, exact, least) => (exact == null && least ? `≥${bareAmount(key, least)}` : bareAmount(key, exact));

export function className(key, many = true) {
  const kind = classOf(key);
  return kind in CLASSES ? CLASSES[kind].name + (many && !isBytes(kind) ? "s" : "") : modelOf(key) || key;
}

export function modelName(key) {
  const model = modelOf(key), kind = className(key, false);
  if (!isAccelerator(key)) return className(key);
  if (!model || model === "any") return model ? `any ${kind}` : kind;
  if (classOf(key) === "gpu-mig") return `MIG ${model}`;
  const name = model.split("-").map((word) => (/^[a-z]{5}/.test(word) ? word[0].toUpperCase() + word.slice(1) : word.toUpperCase()));
  return name.join(" ") + (classOf(key).endsWith("-shared") ? " share" : "");
}

export const fullModelName = (key) => modelName(key) + (isAccelerator(key) && !modelOf(key) ? ", model unknown" : "");

/** The value of the filter `resource` that picks every model of a class. */
export const wholeClass = (kind) => (isAccelerator(kind) ? `${kind}/*` : kind);

/** Up to the first word with a digit: H100, RTX 4090. */
export const shortKey = (key) => (classOf(key) === "gpu-mig" ? key : key.replace(/(\/[^0-9]*[0-9][^-]*)-.*/, "$1"));
export const shortModel = (key) => (classOf(key) === "other" ? key.split("/").at(-1) : modelName(shortKey(key)));

/** `4 × A100, 16 cores, 128 GiB`. */
export function amounts(byKey) {
  if (byKey == null) return UNKNOWN;
  const keys = Object.keys(byKey).filter((key) => byKey[key] !== 0);
  const rank = (key) => [...CLASS_ORDER, "other"].indexOf(classOf(key));
  keys.sort((a, b) => rank(a) - rank(b));
  const words = keys.map((key) => {
    const figure = amount(key, byKey[key]);
    if (isAccelerator(key)) return `${figure}\u00a0×\u00a0${shortModel(key)}`;
    if (key === "cpu") return `${figure}\u00a0${figure === "1" ? "core" : "cores"}`;
    return key === "memory" && byKey[key] != null ? figure : `${figure} ${className(key).toLowerCase()}`;
  });
  return words.join(", ") || NONE;
}

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A count of the server's, which is only a lower bound where a cluster's list is incomplete. */
export const tally = ({ at_least, is_exact }) => atLeast("count", is_exact ? at_least : null, at_least);
export const tallied = (count, noun) => `${tally(count)} ${noun}${count.at_least === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds == null) return UNKNOWN;
  const left = Math.max(0, Math.floor(seconds));
  for (const [size, unit, smaller, subunit] of [[86400, "d", 3600, "h"], [3600, "h", 60, "m"], [60, "m"]]) {
    const rest = smaller && left < 10 * size ? Math.floor((left % size) / smaller) : 0;
    if (left >= size) return `${Math.floor(left / size)}${unit}${rest ? `\u00a0${rest}${subunit}` : ""}`;
  }
  return `${left}s`;
}

export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const exactMoment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
export const clockTime = (time) => new Date(time).toLocaleTimeString();

/** One further name takes no more room than "and 1 more". */
export const someOf = (names, shown = 3) =>
  (names.length > shown + 1 ? `${names.slice(0, shown).join(", ")} and ${number(names.length - shown)} more` : names.join(", "));

/** A message may begin with a file's or a host's name, whose case matters, so only common words get a capital. */
export const sentence = (text) =>
  text.replace(/^(a|an|the|this|there|it|its|no|not|only|cannot|in|you|whether|reservations|missing)(?= )/, capital).replace(/(?<![.?\]])$/, ".");

export const capital = (word) => word[0].toUpperCase() + word.slice(1);
