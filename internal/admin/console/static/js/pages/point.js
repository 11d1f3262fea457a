// One point: why it waits, its charts, its message requests and its messages.
import { deleteSubscription } from "../actions/subscription.js";
import { causeOf } from "../causes.js";
import { h, patch } from "../dom.js";
import { bytes, count, duration, rate, words } from "../format.js";
import { live, watch } from "../live.js";
import { href, linkHref } from "../routes.js";
import { held, historyOf, rateIn, rateOut } from "../samples.js";
import { isOfLink } from "../traffic.js";
import { chart } from "../ui/chart.js";
import { button, card, empty, facts, figures, heading, notice } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { messageList } from "./message-list.js";
import { qualifier } from "./point-columns.js";
import { sinceWhen } from "./trouble.js";

/** @type {[string, string][]} */
const trail = [["Points", href("points")]];

/** @type {(query: URLSearchParams, closed: AbortSignal) => Page} */
export function pointPage(query, closed) {
  const id = query.get("point") ?? "";
  const top = h("div", {}, heading(id, { trail, about: " " })), body = h("div", { class: "stack" });
  const element = h("div", {}, top, body);
  /** @type {ReturnType<typeof messageList> | undefined} */
  let messages;
  watch(id, closed);

  /** @param {Api.Status} status */
  function update(status) {
    const point = status.points.find((point) => point.id === id);
    if (!point) {
      const why = status.partial ? "Its engine may be one that does not answer." : "It may have been removed, or have nothing left to hold.";
      return patch(body, live.watched === id && notice("warn", `The bus shows no such point now. ${why}`));
    }
    patch(top, heading(point.destination, {
      trail, about: `${words(point.kind)} on ${point.engine} ${qualifier(point)}`,
      actions: [
        isOfLink(point) && h("a", { class: "button", href: linkHref(point.destination) }, "Open the link"),
        point.kind === "subscription" && point.durable && button("Delete subscription…", () => deleteSubscription(point), "risky"),
      ],
    }));
    patch(body, details(point, status.time));
    if (!messages && point.kind !== "link-receiver") element.append((messages = messageList(id, query, closed)).element);
    messages?.pointHolds(held(point));
  }
  return { title: id, element, update };
}

/** @type {(point: Api.Point, time: string) => Child} */
function details(point, time) {
  const cause = causeOf(point), samples = historyOf(point.id), now = Date.parse(time);
  return [
    cause && notice(cause.tone, h("strong", {}, cause.label), " ", sinceWhen(point.waiting_since, time), h("p", {}, point.waiting_for), h("p", { class: "remedy" }, cause.remedy)),
    point.full && notice("warn", h("strong", {}, "Full. "), "It is at its max-depth or max-bytes."),
    figures([
      ["Depth", [count(point.depth), point.max_depth ? h("small", {}, ` of ${count(point.max_depth)}`) : null]],
      ["In doubt", point.in_doubt > 0 && count(point.in_doubt)],
      ["Size", bytes(point.bytes)],
      ["Oldest", point.oldest_seconds > 0 ? duration(point.oldest_seconds) : "–"],
      ["Consumers", point.consumers !== undefined && count(point.consumers)],
      ["Received", point.received !== undefined && count(point.received)],
      ["In since start", point.received === undefined && count(point.added)],
      ["Out since start", point.received === undefined && count(point.removed)],
      ["Expired", point.expired ? count(point.expired) : null],
    ]),
    h("div", { class: "halves", "data-key": "charts" },
      chart("Depth", samples, [{ label: "Messages", field: "depth", now: count(held(point)) }], now),
      chart("Rate", samples, [{ label: "In", field: "in", now: rate(rateIn(point)) }, { label: "Out", field: "out", now: rate(rateOut(point)) }], now)),
    point.subscription && card("Subscription", null, facts([
      ["Name", point.subscription], ["Topic", point.topic], ["Selector", point.selector && h("code", {}, point.selector)],
      ["Durable", point.kind === "subscription" && (point.durable ? "Yes" : "No")],
    ])),
    point.requests && card("Message requests", null, point.requests.length === 0
      ? empty(`No consumer on ${point.engine} is asking ${point.owner} for messages.`)
      : table("Message requests", [
        { title: "Consumer", kind: "wrap", cell: (r) => r.consumer },
        { title: "Selector", kind: "wrap", cell: (r) => h("code", {}, r.selector) },
        { title: "Credit", kind: "number", cell: (r) => count(r.credit) },
        { title: "Age", kind: "number", cell: (r) => duration(r.age_seconds) },
      ], point.requests)),
  ];
}
