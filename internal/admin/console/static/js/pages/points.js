// Every point of the bus. The idle ones are fetched only now and then; each poll brings the active ones.
import { explain } from "../api.js";
import { causeOf } from "../causes.js";
import { h, patch } from "../dom.js";
import { byName, count, plural, words } from "../format.js";
import { getStatus, live } from "../live.js";
import { remember } from "../routes.js";
import { held } from "../samples.js";
import { longTable } from "../ui/long-table.js";
import { choice, empty, heading, notice } from "../ui/parts.js";
import { pointColumns } from "./point-columns.js";

const kinds = ["queue", "remote-queue", "publication", "remote-publication", "subscription", "remote-subscription",
  "mediation", "remote-mediation", "link-transmitter", "link-receiver"];

/** Milliseconds between fetches of every point. */
const fullInterval = 30_000;

/** @type {(query: URLSearchParams, closed: AbortSignal) => Page} */
export function pointsPage(query, closed) {
  /** @type {Api.Point[] | undefined} */
  let idle;
  let failure = "", timer = 0, sort = query.get("sort") ?? "-Depth";

  const text = h("input", { type: "search", "aria-label": "Filter by name", placeholder: "Filter by name", value: query.get("name") ?? "" });
  const kind = choice("Kind", [["", "Every kind"], ...options(kinds, words)], query.get("kind"));
  const engine = choice("Engine", [["", "Every engine"], ...options(query.getAll("engine"))], query.get("engine"));
  const show = choice("Show", [["", "Any state"], ["messages", "With messages"], ["waiting", "Waiting"]], query.get("show"));
  const total = h("span", { class: "faint total" }), remark = h("div");
  const table = longTable({ label: "Points", columns: pointColumns, key: (point) => point.id, sort, closed, sorted: (by) => ((sort = by), save()) });
  const save = () => remember({ name: text.value, kind: kind.value, engine: engine.value, show: show.value, sort });

  async function fetchIdle() {
    try {
      // If a poll leaves one of these out, it is empty and still, whatever it was when it was fetched.
      idle = (await getStatus({})).points.map((p) =>
        ({ ...p, depth: 0, in_doubt: 0, oldest_seconds: 0, full: false, cause: undefined, waiting_for: undefined }));
      idle.sort((a, b) => byName(a.destination, b.destination)); // once, so that sorting at each key or poll has little to do
      failure = "";
    } catch (error) {
      failure = explain(error);
    }
    if (closed.aborted) return;
    timer = setTimeout(fetchIdle, failure ? fullInterval / 10 : fullInterval);
    update();
  }

  function update() {
    if (!live.status) return;
    const { engines, points: active } = live.status;
    const listed = new Set([...engine.options].map((option) => option.value));
    engine.append(...engines.filter(({ name }) => !listed.has(name)).map(({ name }) => h("option", { value: name }, name)));

    const answering = new Set(engines.filter(({ state }) => state !== "unreachable").map(({ name }) => name));
    const known = (idle ?? []).filter((p) => answering.has(p.engine) && (p.kind === "queue" || p.kind === "subscription"));
    const all = [...new Map([...known, ...active].map((point) => [point.id, point])).values()];
    const terms = text.value.toLowerCase().split(/\s+/);
    const rows = all.filter((p) =>
      (!kind.value || p.kind === kind.value) && (!engine.value || p.engine === engine.value) &&
      (show.value !== "messages" || held(p) > 0) && (show.value !== "waiting" || causeOf(p)) &&
      terms.every((term) => p.id.toLowerCase().includes(term)));
    table.show(rows);
    patch(total, idle ? `${rows.length < all.length ? `${count(rows.length)} of ` : ""}${plural(all.length, "point")}` : "Loading…");
    patch(remark, failure && notice("warn", `Idle points may be missing. ${failure}`), idle && rows.length === 0 && empty("No point matches."));
  }

  closed.addEventListener("abort", () => clearTimeout(timer));
  fetchIdle();
  const filters = h("header", { class: "toolbar", role: "search", oninput: () => (save(), (table.element.scrollTop = 0), update()) }, text, kind, engine, show, total);
  return { title: "Points", update, element: h("div", {}, heading("Points"), h("section", { class: "card" }, filters, table.element, remark)) };
}

/** @type {(values: string[], label?: (value: string) => string) => [string, string][]} */
const options = (values, label = String) => values.map((value) => [value, label(value)]);
