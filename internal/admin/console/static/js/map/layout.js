// Places the map in columns: engines, gateways, linked buses, indirect buses. Edges run only in the gaps between
// columns, so none crosses a node.

/**
 * @typedef {import("./graph.js").MapNode} MapNode
 * @typedef {{x: number, y: number}} Spot
 * @typedef {[Spot, Spot, Spot, Spot]} Curve a cubic Bézier
 */

export const nodeSize = { width: 168, height: 46 };
const margin = 12, padding = 22, titleHeight = 22;
const engineGap = 250, crowdedEngineGap = 400, linkGap = 260, indirectGap = 44, maxBulge = 160;

/** A link ends in a level run of this length, which has room for its label however many links fan out. */
export const linkRun = 180;

/**
 * Gives each node's top left corner.
 * @param {ReturnType<typeof import("./graph.js").graphOf>} graph
 */
export function layOut({ engines, spokes }) {
  const columns = engineColumns(engines, new Set(spokes.map((spoke) => spoke.gateway)));
  const rowOf = (/** @type {string} */ name) => columns[columns.length - 1].findIndex((engine) => engine.name === name);
  const ordered = spokes.toSorted((a, b) => rowOf(a.gateway) - rowOf(b.gateway));
  const rows = Math.max(...columns.map((column) => column.length));
  const slots = ordered.reduce((n, spoke) => n + Math.max(spoke.behind.length, 1), 0);
  const crowded = rows > 4, columnPitch = nodeSize.width + (crowded ? crowdedEngineGap : engineGap);
  const enginePitch = crowded ? 54 : 104, slotPitch = slots <= rows ? enginePitch : slots > 4 ? 54 : 66;
  const inner = Math.max((rows - 1) * enginePitch, (slots - 1) * slotPitch) + nodeSize.height;
  const top = margin + titleHeight + padding;
  /** @type {(row: number, of: number, pitch: number) => number} */
  const y = (row, of, pitch) => top + (inner - nodeSize.height) / 2 + (row - (of - 1) / 2) * pitch;

  // Where every engine is a gateway, the left column takes no room.
  const first = margin + padding - (columns[0].length === 0 ? columnPitch - maxBulge : 0);
  /** @type {Map<MapNode, Spot>} */
  const spots = new Map();
  columns.forEach((column, c) => column.forEach((engine, row) => {
    spots.set(engine, { x: first + c * columnPitch, y: y(row, column.length, enginePitch) });
  }));
  const enginesEnd = first + (columns.length - 1) * columnPitch + nodeSize.width;
  let slot = 0;
  for (const { node, behind } of ordered) {
    const size = Math.max(behind.length, 1), x = enginesEnd + padding + linkGap;
    spots.set(node, { x, y: y(slot + (size - 1) / 2, slots, slotPitch) });
    behind.forEach((bus, i) => spots.set(bus, { x: x + nodeSize.width + indirectGap, y: y(slot + i, slots, slotPitch) }));
    slot += size;
  }
  const bus = { x: margin, y: margin, width: enginesEnd + padding - margin, height: titleHeight + inner + 2 * padding };
  const width = Math.max(bus.x + bus.width, ...[...spots.values()].map((spot) => spot.x + nodeSize.width)) + margin;
  return { spots, bus, width, height: bus.height + 2 * margin };
}

/**
 * Gateways go on the right, beside their links. Other engines join them only to keep the columns level.
 * @type {(engines: MapNode[], gateways: Set<string>) => MapNode[][]}
 */
function engineColumns(engines, gateways) {
  if (engines.length === 1) return [engines];
  const left = engines.filter((engine) => !gateways.has(engine.name)), right = engines.filter((engine) => gateways.has(engine.name));
  const spare = Math.max(Math.floor(engines.length / 2) - right.length, 0), moved = left.splice(left.length - spare);
  return [left, [...moved.splice(0, spare >> 1), ...right, ...moved]];
}

/**
 * Joins the facing sides of two nodes. Two in one column are joined by an arc into the gap between the engines.
 * @type {(from: Spot, to: Spot) => Curve}
 */
export function curveBetween(from, to) {
  const level = from.x === to.x, leftmost = from.x === margin + padding;
  /** @type {(node: Spot, onRight: boolean) => Spot} */
  const port = (node, onRight) => ({ x: node.x + (onRight ? nodeSize.width : 0), y: node.y + nodeSize.height / 2 });
  const a = port(from, level ? leftmost : from.x < to.x), b = port(to, level ? leftmost : to.x < from.x);
  const bulge = Math.min(50 + Math.abs(a.y - b.y) / 4, maxBulge) * (leftmost ? 1 : -1);
  const x = level ? a.x + bulge : (a.x + b.x) / 2;
  return [a, { x, y: a.y }, { x, y: b.y }, b];
}

/** @type {(curve: Curve, t: number) => Spot} */
function along(curve, t) {
  const weights = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t ** 3];
  return curve.reduce((spot, { x, y }, i) => ({ x: spot.x + x * weights[i], y: spot.y + y * weights[i] }), { x: 0, y: 0 });
}

/** @typedef {Spot & {width: number, height: number}} Box */

/**
 * Gives the places on a curve for a label, the best first. Many curves cross in the middle of a wide gap, so there
 * a label goes near an end, where it is plain whose it is.
 * @param {Curve} curve
 */
export function placesOn(curve) {
  const wide = Math.abs(curve[3].x - curve[0].x) >= crowdedEngineGap;
  return (wide ? [0.13, 0.87, 0.2, 0.8, 0.3, 0.7, 0.4, 0.6, 0.5] : [0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8]).map((t) => along(curve, t));
}

/**
 * Takes the first of the places where a label covers nothing, if there is one.
 * @type {(places: Spot[], size: {width: number, height: number}, taken: Box[]) => Box | undefined}
 */
export function placeLabel(places, size, taken) {
  const free = [0.5, 0.15, 0.85]
    .flatMap((share) => places.map(({ x, y }) => ({ x: x - size.width * share, y: y - size.height / 2, ...size })))
    .find((box) => !taken.some((other) => overlap(box, other)));
  if (free) taken.push(free);
  return free;
}

/** @type {(a: Box, b: Box) => boolean} */
const overlap = (a, b) => a.x < b.x + b.width + 6 && b.x < a.x + a.width + 6 && a.y < b.y + b.height + 2 && b.y < a.y + a.height + 2;
