// Draws the map.
import { worse } from "../causes.js";
import { h, svg } from "../dom.js";
import { compact, rate } from "../format.js";
import { icon } from "../ui/parts.js";
import { graphOf } from "./graph.js";
import { curveBetween, layOut, linkRun, nodeSize, placeLabel, placesOn } from "./layout.js";

/**
 * @typedef {import("./graph.js").Flow} Flow
 * @typedef {import("./graph.js").MapNode} MapNode
 * @typedef {import("./layout.js").Spot} Spot
 * @typedef {{from: MapNode, to: MapNode, out: Flow, in: Flow, kind: string, tone: Tone, down?: boolean}} Edge
 */

/** @type {(status: Api.Status, spotlit?: string) => SVGElement} */
export function drawMap(status, spotlit) {
  const graph = graphOf(status, spotlit), { spots, bus, width, height } = layOut(graph);
  const spot = (/** @type {MapNode} */ node) => /** @type {Spot} */ (spots.get(node));
  const taken = [...spots.values()].map((corner) => ({ ...corner, ...nodeSize }));
  const edges = edgesOf(graph).map((edge) => drawEdge(edge, spot(edge.from), spot(edge.to), taken));
  return svg("svg", { class: "map", viewBox: `0 0 ${width} ${height}`, width, role: "group", "aria-label": `Map of ${status.bus}` },
    svg("rect", { class: "bus", rx: 12, ...bus }),
    svg("text", { class: "bus-name", x: bus.x + 22, y: bus.y + 26 }, shorten(status.bus, bus.width - 44, nameFont)),
    svg("g", {}, graph.spokes.map(({ node, behind }) =>
      behind.map((indirect) => svg("path", { class: "edge via", d: path(curveBetween(spot(node), spot(indirect))) })))),
    svg("g", {}, edges.map((edge) => edge.line).reverse()),
    svg("g", { "aria-hidden": "true" }, edges.map((edge) => edge.label)),
    svg("g", {}, [...spots].map(([node, corner]) => drawNode(node, corner))));
}

/**
 * The most important come first.
 * @type {(graph: ReturnType<typeof graphOf>) => Edge[]}
 */
function edgesOf({ engines, pairs, spokes }) {
  const engine = new Map(engines.map((node) => [node.name, node]));
  return [
    ...spokes.map((s) => ({ ...s, from: engine.get(s.gateway), to: s.node, kind: s.node.kind, tone: worse(s.out.tone, s.node.tone) })),
    ...pairs.map((p) => ({ ...p, from: engine.get(p.from), to: engine.get(p.to), kind: "pair", tone: worse(p.out.tone, p.in.tone) })),
  ].flatMap(({ from, to, ...edge }) => (from && to ? [{ ...edge, from, to }] : []));
}

/** @type {(curve: Spot[]) => string} */
const path = ([start, ...rest]) => `M${start.x} ${start.y}C${rest.map(({ x, y }) => `${x} ${y}`).join(" ")}`;

/** @type {(edge: Edge, from: Spot, to: Spot, taken: import("./layout.js").Box[]) => {line: Child, label: Child}} */
function drawEdge(edge, from, to, taken) {
  const run = edge.kind === "pair" ? 0 : linkRun, curve = curveBetween(from, { x: to.x - run, y: to.y });
  const [a, , , b] = curve, d = `${path(curve)}h${run}`;
  const arrows = a.x === b.x ? (a.y < b.y ? "↓↑" : "↑↓") : a.x < b.x ? "→←" : "←→";
  const flows = [{ ...edge.out, arrow: arrows[0], to: edge.to.name, way: "out" }, { ...edge.in, arrow: arrows[1], to: edge.from.name, way: "in" }]
    // Less than a second's traffic is only in flight.
    .map((flow) => ({ ...flow, backlog: flow.tone === "ok" && flow.backlog < flow.rate ? 0 : flow.backlog }))
    .filter((flow) => flow.rate > 0 || flow.backlog > 0)
    .map((flow) => ({ ...flow, text: [flow.rate > 0 && rate(flow.rate), flow.backlog > 0 && `${compact(flow.backlog)} waiting`].filter(Boolean).join(" · ") }));
  const moving = flows.filter((flow) => flow.rate > 0);
  const summary = `${edge.from.name} and ${edge.to.name}: ${flows.map((flow) => `${flow.text} to ${flow.to}`).join("; ") || "idle"}`;
  const key = JSON.stringify([edge.from.name, edge.to.name]);
  const classes = ["edge", edge.kind, edge.tone, edge.down && "down", moving.length > 0 && "moving"].filter(Boolean).join(" ");
  const line = svg("g", { "data-key": key, class: classes, role: "img" },
    svg("title", {}, summary),
    svg("path", { d }),
    edge.kind === "mq-link" && svg("path", { d, class: "core" }),
    moving.map((flow) => svg("path", { d, class: `pulse ${flow.way}`, "data-key": flow.way })));

  const troubled = edge.tone === "warn" || edge.tone === "bad", indent = troubled ? 27 : 9;
  const rows = flows.map((flow) => `${flow.arrow} ${flow.text}`);
  const size = { width: Math.max(0, ...rows.map((row) => widthOf(row, labelFont))) + indent + 9, height: rows.length * 15 + 8 };
  const box = rows.length > 0 && placeLabel(run ? [{ x: b.x + run / 2, y: b.y }] : placesOn(curve), size, taken);
  const label = box && svg("g", { "data-key": key, class: `label ${edge.tone}`, transform: `translate(${box.x} ${box.y})` },
    svg("rect", { rx: 7, ...size }),
    troubled && icon(edge.tone, { x: 8, y: size.height / 2 - 7 }),
    rows.map((row, i) => svg("text", { x: indent, y: 15.5 + i * 15 }, row)));
  return { line, label };
}

/** @type {(node: MapNode, corner: Spot) => SVGElement} */
function drawNode({ name, detail, href, kind, tone, tag }, { x, y }) {
  const left = tone ? 34 : 14, room = nodeSize.width - left - 8;
  const summary = `${kind === "engine" ? "Engine " : ""}${name}${tag ? ` (${tag})` : ""}: ${detail}`;
  return svg("a", {
    href, class: `node ${kind} ${tone ?? ""}`, "data-key": `${kind} ${name}`, "data-engine": kind === "engine" && name,
    "aria-label": summary, transform: `translate(${x} ${y})`,
  },
    svg("title", {}, summary),
    kind === "summary" && svg("rect", { rx: 8, x: 4, y: 4, ...nodeSize }),
    svg("rect", { rx: 8, ...nodeSize }),
    tone && icon(tone, { x: 12, y: 16 }),
    svg("text", { class: "name", x: left, y: 20 }, shorten(name, room - (tag ? 38 : 0), nameFont)),
    svg("text", { class: "detail", x: left, y: 35 }, shorten(detail, room, detailFont)),
    tag && svg("text", { class: "tag", x: nodeSize.width - 10, y: 19 }, tag));
}

/** As in map.css. */
const nameFont = "600 13px", labelFont = "600 11.5px", detailFont = "11px";
const ruler = /** @type {CanvasRenderingContext2D} */ (h("canvas").getContext("2d"));
const family = getComputedStyle(document.body).fontFamily;

/** @type {(text: string, font: string) => number} */
function widthOf(text, font) {
  ruler.font = `${font} ${family}`;
  return Math.ceil(ruler.measureText(text).width);
}

/**
 * Cuts from the middle, since names often differ only at the end.
 * @type {(text: string, room: number, font: string) => string}
 */
function shorten(text, room, font) {
  const letters = [...text];
  for (let keep = Math.min(letters.length >> 1, 40); keep > 1 && widthOf(text, font) > room; keep--) {
    text = `${letters.slice(0, keep).join("")}…${letters.slice(-keep).join("")}`;
  }
  return text;
}

export function drawKey() {
  /** @type {(label: string, kind: string) => HTMLElement} */
  const entry = (label, kind) => h("span", {},
    svg("svg", { width: 24, height: 8, class: `edge ${kind}`, "aria-hidden": "true" },
      svg("path", { d: "M0 4H24" }), kind === "mq-link" && svg("path", { d: "M0 4H24", class: "core" })),
    label);
  return h("div", { class: "key" },
    entry("Link", "link"), entry("MQ link", "mq-link"), entry("AMQP link", "amqp-link"), entry("Indirect", "via"), entry("Not running", "bad down"));
}
