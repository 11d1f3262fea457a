// One link: its state, channels and points, and what can be done to it.
import { linkButtons } from "../actions/link.js";
import { explain, get } from "../api.js";
import { toneOf } from "../causes.js";
import { h, patch } from "../dom.js";
import { count, rate, words } from "../format.js";
import { href } from "../routes.js";
import { isOfLink, linkKind, linkTraffic } from "../traffic.js";
import { card, empty, facts, figures, heading, notice, state } from "../ui/parts.js";
import { figure, table } from "../ui/table.js";
import { pointColumns } from "./point-columns.js";
import { linkTrouble } from "./trouble.js";

/** @type {import("../ui/table.js").Column<Api.Channel>[]} */
const channelColumns = [
  { title: "Channel", cell: (c) => h("b", {}, c.name) },
  { title: "Role", cell: (c) => words(c.role) },
  { title: "State", kind: "wrap", cell: (c) => [state(toneOf(c), words(c.state)), h("p", { class: "faint" }, c.reason)] },
  { title: "Next number", kind: "number", cell: (c) => String(c.next_sequence) },
  { title: "Last batch", cell: (c) => h("code", {}, c.last_luwid) },
  { title: "Batch in doubt", cell: (c) => h("code", {}, c.in_doubt_luwid) },
  { title: "In doubt", kind: "number", cell: (c) => figure(c.in_doubt, count) },
];

/** @type {(query: URLSearchParams, closed: AbortSignal) => Page} */
export function linkPage(query, closed) {
  const bus = query.get("bus") ?? "";
  /** @type {[string, string][]} */
  const trail = [["Links", href("links")]];
  const top = h("div", {}, heading(bus, { trail })), body = h("div", { class: "stack" });
  const script = scriptCard(bus, closed);

  /** @param {Api.Status} status */
  function update(status) {
    const link = linkTraffic(status).find((link) => link.bus === bus);
    script.hidden = link?.kind !== "mq-link";
    if (!link) return patch(body, notice("warn", `${status.bus} has no link to ${bus}.`));
    const points = status.points.filter((point) => isOfLink(point) && point.destination === bus);
    const indirect = (status.indirect_buses ?? []).filter(({ via }) => via === bus).map((other) => other.bus);
    const trouble = link.state !== "running" && linkTrouble(link);
    patch(top, heading(bus, { trail, about: `${linkKind(link.kind)} through ${link.gateway}`, actions: linkButtons(link) }));
    patch(body,
      trouble && notice(trouble.tone, h("strong", {}, trouble.label), h("p", {}, trouble.reason), h("p", { class: "remedy" }, trouble.remedy)),
      link.warnings && notice("warn", h("strong", {}, "Warning"), h("p", {}, link.warnings.join("; "))),
      figures([["State", state(toneOf(link), words(link.state))], ["Backlog", count(link.out.backlog)], ["Out", rate(link.out.rate)], ["In", rate(link.in.rate)]]),
      link.channels && card("Channels", null, table("Channels", channelColumns, link.channels)),
      card("Transmitters and receivers", null,
        points.length > 0 ? table("Points", pointColumns.filter(({ title }) => title !== "Consumers"), points, (point) => point.id) : empty("Nothing has used this link yet.")),
      indirect.length > 0 && card("Indirect buses", null, facts([[`Via ${bus}`, indirect.join(", ")]])));
  }
  return { title: `Link to ${bus}`, element: h("div", {}, top, body, script), update };
}

/** @type {(bus: string, closed: AbortSignal) => HTMLElement} */
function scriptCard(bus, closed) {
  const text = h("pre", { class: "block", tabindex: 0, role: "group", "aria-label": "MQSC" });
  const ontoggle = () => get("mq-script", { bus }, closed).then((script) => script.mqsc, explain).then((mqsc) => patch(text, mqsc));
  return h("details", { class: "card", hidden: true, ontoggle }, h("summary", {}, "MQSC for the queue manager's end"), text);
}
