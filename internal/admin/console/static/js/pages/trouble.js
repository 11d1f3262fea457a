// The list of whatever waits or is down, the worst first, each with its remedy.
import { cause, causeOf, severity, toneOf } from "../causes.js";
import { h } from "../dom.js";
import { between, clock, plural, words } from "../format.js";
import { href, linkHref, pointHref } from "../routes.js";
import { held } from "../samples.js";
import { batchInDoubt, isOfLink } from "../traffic.js";
import { state } from "../ui/parts.js";

/**
 * @typedef {object} Trouble
 * @property {Tone} tone
 * @property {string} label
 * @property {string} subject
 * @property {string} href
 * @property {string} [reason]
 * @property {string} remedy
 * @property {number} [messages]
 * @property {string} [since]
 * @property {string} [link] the foreign bus, if the remedy may be on its link's page
 */

/** @type {(status: Api.Status) => Trouble[]} */
export function troublesOf(status) {
  // A receiver that only misses its link, and a link whose transmitters already say that it is down, add nothing.
  const points = status.points.filter((point) => causeOf(point) && !(point.kind === "link-receiver" && isLinkCause(point)));
  const told = new Set(points.filter((point) => isOfLink(point) && isLinkCause(point)).map((point) => point.destination));
  return [
    ...status.engines.flatMap(engineTroubles),
    ...points.map(pointTrouble).sort((a, b) => (b.messages ?? 0) - (a.messages ?? 0)),
    ...status.links.filter((link) => link.state !== "running" && !told.has(link.bus)).map(linkTrouble),
    ...status.links.flatMap((link) => warningsOf(link, { subject: `Link to ${link.bus}`, href: linkHref(link.bus) })),
  ].sort((a, b) => severity(b.tone) - severity(a.tone));
}

/** @param {Api.Point} point */
const isLinkCause = (point) => point.cause === "link-down" || point.cause === "link-stopped";

/** @type {(point: Api.Point) => Trouble} */
const pointTrouble = (point) => ({
  ...(causeOf(point) ?? cause()), subject: point.id, href: pointHref(point.id), reason: point.waiting_for,
  messages: held(point), since: point.waiting_since, link: isOfLink(point) ? point.destination : undefined,
});

/** @type {(link: Api.Link) => Trouble} */
export const linkTrouble = (link) => ({
  ...cause(batchInDoubt(link) ? "in-doubt" : { stopped: "link-stopped", unknown: "owner-down" }[link.state] ?? "link-down"),
  tone: toneOf(link), subject: `Link to ${link.bus}`, href: linkHref(link.bus), reason: link.reason,
});

/** @type {Record<string, string>} */
const engineRemedies = {
  unreachable: "Start it, or check the way to it. Messages for it wait on the other engines.",
  draining: "Keep it running until it is drained.",
  drained: "It is safe to stop it and take it out of the bus file.",
};

/** @type {(thing: {warnings?: string[]}, base: {subject: string, href: string}) => Trouble[]} */
const warningsOf = ({ warnings = [] }, base) => warnings.map((reason) => ({ ...base, tone: "warn", label: "Warning", reason, remedy: "" }));

/** @type {(engine: Api.Engine) => Trouble[]} */
function engineTroubles({ name, state, reason, left, warnings }) {
  const base = { subject: `Engine ${name}`, href: href("engines") };
  const troubles = warningsOf({ warnings }, base);
  if (state !== "running") {
    const why = left?.length ? `Left: ${left.join("; ")}` : reason;
    troubles.push({ ...base, tone: toneOf({ state }), label: words(state), reason: why, remedy: engineRemedies[state] });
  }
  return troubles;
}

/** @type {(troubles: Trouble[], now: string) => HTMLElement} */
export function troubleList(troubles, now) {
  return h("ul", { class: "troubles" }, troubles.map((t) => h("li", { "data-key": `${t.subject} ${t.label}` },
    state(t.tone, t.label),
    h("div", {}, h("a", { href: t.href }, t.subject), h("p", {}, t.reason)),
    h("div", { class: "extent" }, t.messages ? h("b", {}, plural(t.messages, "message")) : null, h("p", {}, sinceWhen(t.since, now))),
    h("p", { class: "remedy" }, t.remedy, t.link && [" ", h("a", { href: linkHref(t.link) }, "Open the link")]))));
}

/** @type {(since: string | undefined, now: string) => string | undefined} */
export const sinceWhen = (since, now) => since && `for ${between(since, now)}, since ${clock(since)}`;
