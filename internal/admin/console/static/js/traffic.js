// Adds up what crosses each link.
import { causeOf, worse } from "./causes.js";
import { held, rateIn, rateOut } from "./samples.js";

/** @typedef {{rate: number, backlog: number, tone: Tone}} Flow */

/** @type {() => Flow} */
export const noFlow = () => ({ rate: 0, backlog: 0, tone: "ok" });

/**
 * Adds what a point sends, and what it has still to send.
 * @type {(flow: Flow, point: Api.Point) => void}
 */
export function addSender(flow, point) {
  flow.rate += rateOut(point);
  flow.backlog += held(point);
  flow.tone = worse(flow.tone, causeOf(point)?.tone);
}

/** @param {Api.Point} point */
export const isOfLink = (point) => point.kind === "link-transmitter" || point.kind === "link-receiver";

/** @typedef {Api.Link & {out: Flow, in: Flow}} LinkTraffic */

/** @type {(status: Api.Status) => LinkTraffic[]} */
export function linkTraffic(status) {
  const links = new Map(status.links.map((link) => [link.bus, { ...link, out: noFlow(), in: noFlow() }]));
  for (const point of status.points.filter(isOfLink)) {
    const link = links.get(point.destination);
    if (link && point.kind === "link-receiver") link.in.rate += rateIn(point);
    else if (link) addSender(link.out, point);
  }
  return [...links.values()];
}

/** @param {string} kind */
export const linkKind = (kind) => ({ "mq-link": "MQ link", "amqp-link": "AMQP link" })[kind] ?? "Link";
