// Where a message waits and why, or what became of it.
import { explain, get } from "../api.js";
import { cause, exceptions } from "../causes.js";
import { h, patch } from "../dom.js";
import { count, moment, plural, words } from "../format.js";
import { messageHref, pointHref, remember } from "../routes.js";
import { messageFilter } from "../ui/message-filter.js";
import { button, card, empty, heading, notice, progress, state } from "../ui/parts.js";

/** A search ends with the call that takes it to this many. */
const maxSightings = 500;

/** @type {Record<string, Tone>} */
const fateTones = { consumed: "ok", "handed-on": "ok", waiting: "info", moved: "info", "in-doubt": "bad", failed: "bad", "on-exception-destination": "bad" };

/** @type {(query: URLSearchParams, closed: AbortSignal) => Page} */
export function findPage(query, closed) {
  let searching = new AbortController();
  const form = messageFilter(query, "Find", search);
  const results = h("div", { class: "stack" });

  /** @param {{id?: string, selector?: string}} filter */
  async function search(filter) {
    searching.abort();
    const mine = (searching = new AbortController()), signal = AbortSignal.any([mine.signal, closed]);
    remember(filter);
    if (!filter.id && !filter.selector) return patch(results);
    /** @type {Api.Sighting[]} */
    const sightings = [];
    const unreachable = new Set(), notes = new Set();
    let scanned = 0, after, failure = "", complete = false;

    /** @param {boolean} busy */
    function draw(busy) {
      const looked = `Looked at ${plural(scanned, "message or record", "messages and records")}`;
      const whole = complete && unreachable.size === 0;
      patch(results,
        failure && h("div", { role: "alert" }, notice("bad", failure)),
        unreachable.size > 0 && notice("warn", h("strong", {}, "Not searched"), list(unreachable)),
        notes.size > 0 && notice("info", h("strong", {}, "Not covered"), list(notes)),
        !busy && !complete && !failure && notice("warn", `The search stopped before its end, with ${count(sightings.length)} found.`),
        (!failure || sightings.length > 0) && card("Results",
          h("div", { class: "actions faint", role: "status" }, busy ? [progress(looked), button("Stop", () => mine.abort())] : `${count(sightings.length)} found · ${looked}`),
          sightings.length > 0 ? sightingList(sightings) : !busy && empty(whole ? "No record." : "No record in what was searched.")));
    }

    try {
      while (!complete && sightings.length < maxSightings) {
        draw(true);
        /** @type {Api.Findings} */
        const found = await get("find", { ...filter, after }, signal);
        sightings.push(...found.sightings);
        found.unreachable?.forEach((why) => unreachable.add(why));
        found.notes?.forEach((note) => notes.add(note));
        [scanned, after, complete] = [scanned + found.scanned, found.next, !found.next];
      }
    } catch (error) {
      if (searching !== mine) return;
      if (!signal.aborted) failure = explain(error);
    }
    draw(false);
  }

  search(form.value());
  const about = "Searches every point of the bus, and the history of messages that have gone.";
  return { title: "Find", focus: form.input, element: h("div", { class: "find" }, heading("Find a message", { about }), form.element, results) };
}

/** @param {Set<string>} lines */
const list = (lines) => h("ul", {}, [...lines].map((line) => h("li", {}, line)));

/** @param {Api.Sighting[]} sightings */
function sightingList(sightings) {
  return h("ul", { class: "troubles" }, sightings.toSorted((a, b) => Date.parse(a.time) - Date.parse(b.time)).map((s) => {
    const failed = s.fate === "on-exception-destination";
    const why = failed ? exceptions : s.cause ? cause(s.cause) : undefined, name = s.message_id || "No ID";
    return h("li", {},
      state((s.fate === "waiting" && why?.tone) || (fateTones[s.fate] ?? "warn"), failed ? "Exception" : words(s.fate)),
      h("div", {}, s.message ? h("a", { href: messageHref(s.point, s.message.number) }, name) : h("b", {}, name), h("p", {}, s.summary)),
      h("div", { class: "extent" }, s.point && h("a", { href: pointHref(s.point) }, s.point), h("p", {}, moment(s.time))),
      h("p", { class: "remedy" }, why?.remedy));
  }));
}
