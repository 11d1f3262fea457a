// Turns numbers and times into short text.

const whole = new Intl.NumberFormat("en-GB", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const dateAndTime = new Intl.DateTimeFormat("en-GB", {
  year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3,
});

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => (n >= 10 && n < 10_000 ? count(n) : short.format(n));

/** @param {number} perSecond */
export const rate = (perSecond) => `${compact(perSecond)}/s`;

/** @type {(n: number, one: string, many?: string) => string} */
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${(n / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const s = Math.max(Math.floor(seconds), 0);
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  if (s < 86400) return `${Math.floor(s / 3600)} h ${Math.floor((s % 3600) / 60)} min`;
  return `${Math.floor(s / 86400)} d ${Math.floor((s % 86400) / 3600)} h`;
}

/** @type {(from: string, to: string) => string} */
export const between = (from, to) => duration((Date.parse(to) - Date.parse(from)) / 1000);

/** @param {string | number} time */
export const clock = (time) => timeOfDay.format(new Date(time));

/** @param {string} time */
export const moment = (time) => dateAndTime.format(new Date(time));

/**
 * Turns a code such as link-transmitter into words.
 * @param {string} code
 */
export const words = (code) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll("-", " ");

/** Orders names as people do: ME2 before ME10. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** @type {<T>(items: T[], value: (item: T) => number) => number} */
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
