// Every link of the bus.
import { severity, toneOf } from "../causes.js";
import { h, patch } from "../dom.js";
import { count, plural, rate, words } from "../format.js";
import { live } from "../live.js";
import { linkHref, remember } from "../routes.js";
import { linkKind, linkTraffic } from "../traffic.js";
import { longTable } from "../ui/long-table.js";
import { empty, heading, state } from "../ui/parts.js";
import { figure } from "../ui/table.js";

/** @type {import("../ui/table.js").Column<import("../traffic.js").LinkTraffic>[]} */
const columns = [
  { title: "Foreign bus", order: (l) => l.bus, cell: (l) => h("a", { href: linkHref(l.bus) }, l.bus) },
  { title: "State", order: (l) => severity(toneOf(l)), cell: (l) => state(toneOf(l), words(l.state)) },
  { title: "Kind", kind: "minor", order: (l) => l.kind, cell: (l) => linkKind(l.kind) },
  { title: "Gateway", kind: "minor", order: (l) => l.gateway, cell: (l) => l.gateway },
  { title: "Backlog", kind: "number", order: (l) => l.out.backlog, cell: (l) => figure(l.out.backlog, count) },
  { title: "Out", kind: "number minor", order: (l) => l.out.rate, cell: (l) => figure(l.out.rate, rate) },
  { title: "In", kind: "number minor", order: (l) => l.in.rate, cell: (l) => figure(l.in.rate, rate) },
  { title: "Reason", kind: "wide status minor", cell: (l) => h("span", { class: "faint", title: l.reason }, l.reason) },
];

/** @type {(query: URLSearchParams, closed: AbortSignal) => Page} */
export function linksPage(query, closed) {
  let sort = query.get("sort") ?? "-State";
  /** @type {() => void} */
  const save = () => remember({ name: text.value, sort });
  const text = h("input", {
    type: "search", "aria-label": "Filter by name", placeholder: "Filter by name", value: query.get("name") ?? "", oninput: () => (save(), update()),
  });
  const total = h("span", { class: "faint total" }), remark = h("div");
  const table = longTable({ label: "Links", columns, key: (link) => link.bus, sort, closed, sorted: (by) => ((sort = by), save()) });

  function update() {
    if (!live.status) return;
    const all = linkTraffic(live.status), rows = all.filter((link) => link.bus.toLowerCase().includes(text.value.trim().toLowerCase()));
    table.show(rows);
    patch(total, plural(rows.length, "link"));
    patch(remark, rows.length === 0 && empty(all.length > 0 ? "No link matches." : "This bus has no links."));
  }
  const filters = h("header", { class: "toolbar", role: "search" }, text, total);
  return { title: "Links", update, element: h("div", {}, heading("Links"), h("section", { class: "card" }, filters, table.element, remark)) };
}
