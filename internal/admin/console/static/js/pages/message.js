// One message: its properties, its body and the way that it has come.
import { isInDoubt, messageButtons } from "../actions/messages.js";
import { explain, getExactly } from "../api.js";
import { h, patch } from "../dom.js";
import { bytes, count, duration, moment, words } from "../format.js";
import { href, pointHref } from "../routes.js";
import { card, empty, facts, heading, notice } from "../ui/parts.js";
import { messageState } from "./message-list.js";

/** @type {(query: URLSearchParams, closed: AbortSignal) => Page} */
export function messagePage(query, closed) {
  const point = query.get("point") ?? "", number = query.get("number") ?? "";
  /** @type {[string, string][]} */
  const trail = [["Points", href("points")], [point, pointHref(point)]];
  const element = h("div", {}, heading("Message", { trail }));
  const leave = (/** @type {boolean} */ succeeded) => void (succeeded && (location.hash = pointHref(point)));

  /** @param {Api.MessageDetail} message */
  function show(message) {
    const id = message.message_id;
    const actions = [
      id && h("a", { class: "button", href: href("find", { id }) }, "Find its history"),
      messageButtons({ point, numbers: [message.number], in_doubt: isInDoubt(message) }, [message], leave),
    ];
    patch(element, heading(id || "Message with no ID", { trail, actions }), details(message));
  }
  getExactly("message", { point, number }, closed).then(show, (error) => element.append(notice("bad", explain(error))));
  return { title: "Message", element };
}

/** @param {Api.MessageDetail} m */
function details(m) {
  return h("div", { class: "stack" },
    m.exception && notice("warn", h("strong", {}, "Exception. "), m.exception, m.retry_to && h("p", {}, `It was going to ${m.retry_to}.`)),
    h("div", { class: "halves" },
      card("Delivery", null, facts([
        ["State", messageState(m)], ["Address", m.to], ["Correlation ID", m.correlation_id], ["Reliability", m.reliability],
        ["Priority", String(m.priority)], ["Size", bytes(m.bytes)], ["Failed deliveries", count(m.deliveries)],
        ["Arrived", moment(m.arrived)], ["Due", m.due && moment(m.due)], ["Expires", m.expires && moment(m.expires)],
      ])),
      card("Path", h("span", { class: "faint" }, "By each engine's own clock"), path(m.path ?? [])),
      card("Properties", null, values(m.properties)),
      card("Headers", null, values(m.headers))),
    card("Body", h("span", { class: "faint" }, words(m.body_type), m.truncated && ", the first 64 KiB"), body(m)));
}

/**
 * Strings keep their quotes, since a selector tells "5" from 5.
 * @param {Record<string, unknown> | null} record
 */
function values(record) {
  const entries = Object.entries(record ?? {});
  return entries.length > 0 ? facts(entries.map(([name, value]) => [name, h("code", {}, JSON.stringify(value))])) : empty("None.");
}

/** @param {NonNullable<Api.MessageDetail["path"]>} hops */
function path(hops) {
  return h("ol", { class: "path" }, hops.map(({ engine, arrived }, i) => {
    const took = i > 0 ? Date.parse(arrived) - Date.parse(hops[i - 1].arrived) : undefined;
    const later = took !== undefined && took >= 0 && ` · ${took < 1000 ? `${took} ms` : duration(took / 1000)} later`;
    return h("li", {}, h("b", {}, engine), h("p", { class: "faint" }, moment(arrived), later));
  }));
}

/** @param {Api.MessageDetail} message */
function body({ body, body_base64: encoded }) {
  const text = encoded ? hexDump(atob(encoded)) : body;
  return text ? h("pre", { class: "block", tabindex: 0, role: "group", "aria-label": "Content" }, text) : empty("Empty.");
}

/** @param {string} octets one in each character */
function hexDump(octets) {
  /** @type {(n: number, digits: number) => string} */
  const hex = (n, digits) => n.toString(16).padStart(digits, "0");
  return (octets.match(/.{1,16}/gs) ?? [])
    .map((row, i) => `${hex(i * 16, 4)}  ${[...row].map((c) => hex(c.charCodeAt(0), 2)).join(" ").padEnd(47)}  ${row.replace(/[^ -~]/g, ".")}`)
    .join("\n");
}
