// The engines of the bus, with reload and backup.
import { backup, reload } from "../actions/bus.js";
import { toneOf } from "../causes.js";
import { h, patch } from "../dom.js";
import { between, bytes, count, words } from "../format.js";
import { href } from "../routes.js";
import { button, heading, state } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @returns {Page} */
export function enginesPage() {
  const body = h("section", { class: "card" });
  const actions = [button("Reload…", reload), button("Back up…", backup)];
  return {
    title: "Engines",
    element: h("div", {}, heading("Engines", { actions }), body),
    update: (status) => patch(body, table("Engines", columns(status.time), status.engines, (engine) => engine.name)),
  };
}

/** @type {(now: string) => import("../ui/table.js").Column<Api.Engine>[]} */
const columns = (now) => [
  { title: "Engine", cell: (e) => h("a", { href: href("points", { engine: e.name }) }, e.name) },
  {
    title: "State", kind: "wrap",
    cell: (e) => [
      state(toneOf(e), words(e.state)),
      [e.reason ?? [], e.warnings ?? [], (e.left ?? []).map((what) => `Left: ${what}`)].flat().map((line) => h("p", {}, line)),
    ],
  },
  { title: "Address", kind: "minor", cell: (e) => h("code", {}, e.address) },
  { title: "Up for", kind: "number minor", cell: (e) => e.started && between(e.started, now) },
  { title: "Applications", kind: "number", cell: (e) => e.started && count(e.connections) },
  { title: "Messages in memory", kind: "number minor", cell: (e) => e.started && bytes(e.memory_bytes) },
  { title: "Disk free", kind: "number minor", cell: (e) => e.started && bytes(e.disk_free_bytes) },
];
