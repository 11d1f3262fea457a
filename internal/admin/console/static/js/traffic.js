// Adds up what crosses each link.
import { causeOf, worse } from "./causes.js";
import { held, rateIn, rateOut } from "./samples.js";

/** @typedef {{rate: number, backlog: number, tone: Tone}} Flow */

/** @type {() => Flow} */
export const noFlow = () => ({ rate: 0, backlog: 0, tone: "ok" });

/**
 * Adds what a point sends, and what it has still to send.
 * @type {(flow: Flow, point: Api.Point, rate?: number) => void}
 */
export function addSender(flow, point, rate = rateOut(point)) {
  flow.rate += rate;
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
    // To an MQ or AMQP link, a message leaves its own engine's transmitter and then the gateway's. It counts once.
    else if (link) addSender(link.out, point, link.kind === "link" || point.engine === link.gateway ? rateOut(point) : 0);
  }
  return [...links.values()];
}

/** @param {string} kind */
export const linkKind = (kind) => ({ "mq-link": "MQ link", "amqp-link": "AMQP link" })[kind] ?? "Link";

/**
 * Gives the channel whose batch waits for an operator's verdict, if there is one.
 * @param {Api.Link} link
 */
export const batchInDoubt = (link) => link.channels?.find((channel) => channel.in_doubt > 0);
