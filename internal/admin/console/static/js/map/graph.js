// Decides what the map shows: its nodes, and what flows between them.
import { severity, toneOf, worse } from "../causes.js";
import { byName, compact, count, plural, sum, words } from "../format.js";
import { href, linkHref } from "../routes.js";
import { held, rateOut } from "../samples.js";
import { addSender, linkKind, linkTraffic, noFlow } from "../traffic.js";

/**
 * @typedef {import("../traffic.js").Flow} Flow
 * @typedef {import("../traffic.js").LinkTraffic} LinkTraffic
 * @typedef {{name: string, detail: string, href: string, kind: string, tone?: Tone, tag?: string}} MapNode
 * @typedef {{from: string, to: string, out: Flow, in: Flow}} Pair two engines
 * @typedef {{node: MapNode, gateway: string, out: Flow, in: Flow, down: boolean, behind: MapNode[]}} Spoke a link
 */

/** Beyond these, the map keeps what most needs attention, and sums up the rest. */
const maxLinks = 8, maxIndirect = 3, maxPairs = 24;

/** Up to this many engines are joined even when nothing flows. */
const maxMeshed = 4;

/**
 * @param {Api.Status} status
 * @param {string} [spotlit] an engine whose edges alone are wanted, if the bus is large
 */
export function graphOf(status, spotlit) {
  const points = Map.groupBy(status.points, (point) => point.engine);
  const engines = status.engines.map((engine) => engineNode(engine, points.get(engine.name) ?? []));
  return { engines, pairs: pairsOf(status, spotlit), spokes: spokesOf(status) };
}

/** @type {(engine: Api.Engine, points: Api.Point[]) => MapNode} */
function engineNode(engine, points) {
  const messages = `${compact(sum(points, held))} held`;
  const usual = engine.warnings?.length ? `Warning · ${messages}` : `${messages} · ${plural(engine.connections, "app")}`;
  const detail = engine.state === "running" ? usual : words(engine.state);
  return { name: engine.name, detail, kind: "engine", tone: toneOf(engine), href: href("points", { engine: engine.name }) };
}

/** @type {(status: Api.Status, spotlit?: string) => Pair[]} */
function pairsOf(status, spotlit) {
  const names = status.engines.map((engine) => engine.name), known = new Set(names);
  const links = new Map(status.links.map((link) => [link.bus, link]));
  /** @type {Map<string, Pair>} */
  const pairs = new Map();
  /** @type {(from: string, to: string) => Flow} */
  function flow(from, to) {
    const ends = [from, to].sort(), key = JSON.stringify(ends);
    const pair = pairs.get(key) ?? { from: ends[0], to: ends[1], out: noFlow(), in: noFlow() };
    pairs.set(key, pair);
    return pair.from === from ? pair.out : pair.in;
  }
  const meshed = names.length <= maxMeshed;
  if (meshed) for (const a of names) for (const b of names) if (a < b) flow(a, b);
  for (const point of status.points) {
    const gateway = point.kind === "link-transmitter" ? links.get(point.destination)?.gateway : undefined;
    if (point.owner && point.owner !== point.engine && known.has(point.owner)) addSender(flow(point.engine, point.owner), point);
    // What an engine sends to a foreign bus passes the gateway. Its backlog is shown once, on the link.
    else if (gateway && gateway !== point.engine && known.has(gateway)) flow(point.engine, gateway).rate += rateOut(point);
  }
  const urgency = (/** @type {Pair} */ pair) => severity(worse(pair.out.tone, pair.in.tone));
  const load = (/** @type {Pair} */ pair) => sum([pair.out, pair.in], (flow) => flow.backlog + flow.rate);
  return [...pairs.values()]
    .filter((pair) => meshed || (urgency(pair) + load(pair) > 0 && (!spotlit || pair.from === spotlit || pair.to === spotlit)))
    .sort((a, b) => urgency(b) - urgency(a) || load(b) - load(a))
    .slice(0, maxPairs)
    .sort((a, b) => urgency(b) - urgency(a) || byName(a.from, b.from) || byName(a.to, b.to)); // so that labels keep their places
}

/** @type {(status: Api.Status) => Spoke[]} */
function spokesOf(status) {
  // Rates play no part in the choice, or it would change with every poll.
  const urgency = (/** @type {LinkTraffic} */ link) => severity(worse(toneOf(link), link.out.tone));
  const stuck = (/** @type {LinkTraffic} */ link) => (urgency(link) > 0 ? link.out.backlog : 0);
  const links = linkTraffic(status).sort((a, b) => stuck(b) - stuck(a) || urgency(b) - urgency(a) || byName(a.bus, b.bus));
  const shown = links.splice(0, links.length > maxLinks ? maxLinks - 2 : maxLinks).sort((a, b) => byName(a.bus, b.bus));
  const behind = indirectByLink(status);
  return [
    ...shown.map((link) => linkSpoke(link, behind.get(link.bus) ?? [])),
    ...[...Map.groupBy(links, (link) => link.gateway)].map(([gateway, rest]) =>
      rest.length === 1 ? linkSpoke(rest[0], behind.get(rest[0].bus) ?? []) : summarySpoke(gateway, rest)),
  ];
}

/**
 * Groups the indirect buses by the link that their chain of vias ends at.
 * @param {Api.Status} status
 */
function indirectByLink({ indirect_buses: indirect = [] }) {
  const vias = new Map(indirect.map(({ bus, via }) => [bus, via]));
  return Map.groupBy(indirect, ({ via }) => {
    for (let hops = 0; hops < vias.size && vias.has(via); hops++) via = vias.get(via) ?? via;
    return via;
  });
}

/** @type {(link: LinkTraffic, indirect: {bus: string, via: string}[]) => Spoke} */
function linkSpoke(link, indirect) {
  const base = { kind: "indirect", href: linkHref(link.bus) };
  const named = indirect.length > maxIndirect ? indirect.slice(0, maxIndirect - 1) : indirect;
  const behind = named.map(({ bus, via }) => ({ ...base, name: bus, detail: `via ${via}` }));
  if (named !== indirect) behind.push({ ...base, name: `${count(indirect.length - named.length)} more`, detail: `via ${link.bus}` });
  const tag = link.kind === "link" ? undefined : linkKind(link.kind).split(" ")[0];
  const detail = link.state === "waiting" ? "Has not dialled in" : `Link ${link.state}`;
  const node = { name: link.bus, detail, kind: link.kind, tag, tone: toneOf(link), href: linkHref(link.bus) };
  return { node, gateway: link.gateway, out: link.out, in: link.in, down: link.state !== "running", behind };
}

/** @type {(gateway: string, links: LinkTraffic[]) => Spoke} */
function summarySpoke(gateway, links) {
  /** @type {(flows: Flow[]) => Flow} */
  const total = (flows) => ({ rate: sum(flows, (f) => f.rate), backlog: sum(flows, (f) => f.backlog), tone: flows.map((f) => f.tone).reduce(worse) });
  const down = links.filter((link) => link.state !== "running").length;
  const detail = down > 0 ? `${count(down)} not running` : "All running";
  const node = { name: `${count(links.length)} more buses`, detail, kind: "summary", tone: links.map(toneOf).reduce(worse), href: href("links") };
  return { node, gateway, out: total(links.map((link) => link.out)), in: total(links.map((link) => link.in)), down: down === links.length, behind: [] };
}
