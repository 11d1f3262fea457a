// How a point is shown in a table.
import { causeOf, severity } from "../causes.js";
import { h } from "../dom.js";
import { count, duration, rate, words } from "../format.js";
import { pointHref } from "../routes.js";
import { held, rateIn, rateOut } from "../samples.js";
import { state } from "../ui/parts.js";
import { figure } from "../ui/table.js";

/**
 * What tells a point from the others of its destination and engine.
 * @param {Api.Point} point
 */
export function qualifier(point) {
  return [point.subscription, point.topic_space, point.owner && `for ${point.owner}`, point.source_engine && `from ${point.source_engine}`]
    .filter(Boolean).join(" ");
}

/** @param {Api.Point} point */
function pointState(point) {
  const cause = causeOf(point);
  return [cause && state(cause.tone, cause.label), point.full && state("warn", "Full")];
}

/** @type {import("../ui/table.js").Column<Api.Point>[]} */
export const pointColumns = [
  {
    title: "Destination", kind: "wide", order: (p) => p.destination,
    cell: (p) => h("a", { href: pointHref(p.id), title: p.id }, p.destination, " ", h("span", { class: "faint" }, qualifier(p))),
  },
  { title: "Kind", kind: "minor", order: (p) => p.kind, cell: (p) => words(p.kind) },
  { title: "Engine", order: (p) => p.engine, cell: (p) => p.engine },
  { title: "Depth", kind: "number", order: held, cell: (p) => figure(held(p), count) },
  { title: "In", kind: "number minor", order: rateIn, cell: (p) => figure(rateIn(p), rate) },
  { title: "Out", kind: "number minor", order: rateOut, cell: (p) => figure(rateOut(p), rate) },
  { title: "Oldest", kind: "number minor", order: (p) => p.oldest_seconds, cell: (p) => p.oldest_seconds > 0 && duration(p.oldest_seconds) },
  { title: "Consumers", kind: "number minor", order: (p) => p.consumers ?? -1, cell: (p) => p.consumers !== undefined && figure(p.consumers, count) },
  { title: "State", kind: "status", order: (p) => severity(causeOf(p)?.tone), cell: pointState },
];
