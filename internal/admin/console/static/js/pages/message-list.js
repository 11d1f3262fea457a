// A point's messages, a page at a time. It is read when asked, so that rows do not move under the operator's hand.
import { isInDoubt, messageButtons } from "../actions/messages.js";
import { explain, get } from "../api.js";
import { h, patch } from "../dom.js";
import { bytes, count, moment, plural, words } from "../format.js";
import { messageHref, remember } from "../routes.js";
import { messageFilter } from "../ui/message-filter.js";
import { button, card, empty, field, notice, progress, state } from "../ui/parts.js";
import { figure, table } from "../ui/table.js";

const pageSize = 50;

/** @type {(point: string, query: URLSearchParams, closed: AbortSignal) => {element: HTMLElement, pointHolds: (n: number) => void}} */
export function messageList(point, query, closed) {
  /** Where each page up to this one starts. @type {(string | undefined)[]} */
  let starts = [undefined];
  /** @type {Api.MessagePage} */
  let page = { messages: [], scanned: 0, total: 0 };
  /** @type {Set<number>} */
  const chosen = new Set();
  let reading = new AbortController(), busy = false, failure = "";

  const form = messageFilter(query, "Filter", restart);
  const inDoubt = h("input", { type: "checkbox", checked: query.has("in_doubt"), onchange: restart });
  const currentFilter = () => ({ id: undefined, selector: undefined, ...form.value(), in_doubt: inDoubt.checked });
  let filter = currentFilter();
  const actions = h("div", { class: "actions" }), body = h("div"), footer = h("footer");

  function restart() {
    filter = currentFilter();
    remember({ point, ...filter });
    read([undefined]);
  }

  /** @param {typeof starts} path */
  async function read(path) {
    reading.abort();
    const mine = (reading = new AbortController()), signal = AbortSignal.any([mine.signal, closed]);
    [starts, busy, failure] = [path, true, ""];
    chosen.clear();
    page = { ...page, messages: [], scanned: 0, next: starts.at(-1) };
    try {
      do {
        draw();
        /** @type {Api.MessagePage} */
        const part = await get("messages", { point, ...filter, limit: pageSize - page.messages.length, after: page.next }, signal);
        page = { ...part, messages: [...page.messages, ...part.messages] };
      } while (page.next && page.messages.length < pageSize);
    } catch (error) {
      if (reading !== mine) return;
      if (!signal.aborted) failure = explain(error);
    }
    busy = false;
    draw();
  }

  /** @type {(label: string, messages: Api.Message[]) => HTMLElement} */
  function tick(label, messages) {
    const checked = messages.every(({ number }) => chosen.has(number));
    const onclick = () => (messages.forEach(({ number }) => (checked ? chosen.delete(number) : chosen.add(number))), draw());
    return h("input", { type: "checkbox", "aria-label": label, checked, onclick });
  }

  /** @type {(picked: Api.Message[]) => Api.Selection} */
  function selection(picked) {
    if (picked.length > 0) return { point, numbers: [...chosen], in_doubt: picked.every(isInDoubt) };
    const { id, selector, in_doubt } = filter;
    return { point, in_doubt, ids: id ? [id] : undefined, selector, all: !id && !selector };
  }

  function draw() {
    const { messages, next, scanned, total } = page, picked = messages.filter(({ number }) => chosen.has(number));
    const filtered = filter.id || filter.selector || filter.in_doubt;
    patch(actions, messages.length > 0 && [
      h("span", { class: "faint" }, picked.length > 0 ? `${count(picked.length)} chosen` : filtered ? "All that match" : "All messages"),
      messageButtons(selection(picked), picked.length > 0 ? picked : messages, () => read([undefined])),
    ]);
    const ticks = { title: "Choose", kind: "choose", header: tick("Choose all on this page", messages), cell: (/** @type {Api.Message} */ m) => tick(`Choose message ${m.number}`, [m]) };
    patch(body,
      failure && h("div", { role: "alert" }, notice("bad", failure)),
      messages.length > 0 && table("Messages", [ticks, ...columns(point, messages)], messages, (m) => m.number),
      messages.length === 0 && !busy && !failure && empty(next ? "None so far." : filtered ? "No message matches." : "No messages."));
    patch(footer,
      h("div", { role: "status" }, busy
        ? progress(`Looked at ${count(scanned)} of ${count(total)}`, scanned, total)
        : !failure && `Page ${starts.length} · ${count(messages.length)} shown · ${plural(total, "message")} on the point`),
      h("div", { class: "actions" },
        busy && button("Stop", () => reading.abort()),
        button("Refresh", () => read(starts)),
        pager("Previous", starts.length > 1 && starts.slice(0, -1)),
        pager("Next", !busy && next !== undefined && [...starts, next])));
  }

  /** It is never disabled outright, which would take the focus from it. @type {(label: string, path: typeof starts | false) => HTMLElement} */
  const pager = (label, path) => Object.assign(button(label, () => path && read(path)), { ariaDisabled: String(!path) });

  read(starts);
  return {
    element: card("Messages", null, h("div", { class: "toolbar" }, form.element, field("In doubt only", inDoubt), actions), body, footer),
    pointHolds(n) {
      if (n > 0 && page.total === 0 && !busy && !failure && !reading.signal.aborted) read([undefined]);
    },
  };
}

/** @param {Api.Message} message */
export const messageState = (message) => (isInDoubt(message) ? state("bad", words(message.state)) : words(message.state));

/** @type {(point: string, messages: Api.Message[]) => import("../ui/table.js").Column<Api.Message>[]} */
function columns(point, messages) {
  /** @type {(title: string, name: "to" | "exception" | "retry_to", kind: string) => import("../ui/table.js").Column<Api.Message>[]} */
  const ifAny = (title, name, kind) => (messages.some((m) => m[name]) ? [{ title, kind, cell: (m) => m[name] }] : []);
  return [
    { title: "Message ID", kind: "id", cell: (m) => h("a", { href: messageHref(point, m.number) }, m.message_id || `No ID (number ${m.number})`) },
    { title: "State", cell: messageState },
    ...ifAny("Address", "to", "wrap"),
    ...ifAny("Was going to", "retry_to", "wrap"),
    ...ifAny("Exception", "exception", "wrap"),
    { title: "Priority", kind: "number minor", cell: (m) => String(m.priority) },
    { title: "Failures", kind: "number minor", cell: (m) => figure(m.deliveries, count) },
    { title: "Size", kind: "number minor", cell: (m) => bytes(m.bytes) },
    { title: "Arrived", kind: "number minor", cell: (m) => moment(m.arrived) },
  ];
}
