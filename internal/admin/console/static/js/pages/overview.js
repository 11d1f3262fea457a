// The first page: the map, and what needs attention.
import { severity } from "../causes.js";
import { h, patch } from "../dom.js";
import { count, plural, rate, sum } from "../format.js";
import { live } from "../live.js";
import { drawKey, drawMap } from "../map/draw.js";
import { href } from "../routes.js";
import { held } from "../samples.js";
import { linkTraffic } from "../traffic.js";
import { card, empty, figures, heading, state } from "../ui/parts.js";
import { troubleList, troublesOf } from "./trouble.js";

const maxTroubles = 25;

/** @returns {Page} */
export function overviewPage() {
  const verdict = h("span"), body = h("div", { class: "stack" });
  /** The engine under the pointer, or with the focus. @type {string | undefined} */
  let spotlit;
  for (const type of ["pointerover", "focusin"]) {
    body.addEventListener(type, ({ target }) => {
      const engine = /** @type {Element} */ (target).closest("[data-engine]")?.getAttribute("data-engine") ?? undefined;
      if (engine === spotlit || !live.status) return;
      spotlit = engine;
      update(live.status);
    });
  }
  // A large map leaves the list below the window.
  const goToTroubles = () => body.querySelector(".troubles")?.querySelector("a")?.focus();

  /** @param {Api.Status} status */
  function update(status) {
    const troubles = troublesOf(status), links = linkTraffic(status);
    const pressing = troubles.filter((trouble) => severity(trouble.tone) >= severity("warn")).length;
    patch(verdict, pressing === 0 ? state("ok", "All is well") : h("button", { type: "button", onclick: goToTroubles },
      state(troubles[0].tone, `${plural(pressing, "thing needs", "things need")} attention`)));
    patch(body,
      figures([
        ["Engines answering", share(status.engines, (engine) => engine.state !== "unreachable")],
        ["Links running", links.length > 0 && share(links, (link) => link.state === "running")],
        ["Messages held", count(sum(status.points, held))],
        ["To foreign buses", links.length > 0 && rate(sum(links, (link) => link.out.rate))],
        ["From foreign buses", links.length > 0 && rate(sum(links, (link) => link.in.rate))],
        ["Applications", count(sum(status.engines, (engine) => engine.connections))],
      ]),
      card("Map", links.length > 0 && drawKey(), h("div", { class: "scroll" }, drawMap(status, spotlit))),
      card("Waiting or down", troubles.length > 0 && h("span", { class: "faint" }, count(troubles.length)),
        troubles.length > 0 ? troubleList(troubles.slice(0, maxTroubles), status.time) : empty("Nothing waits, and nothing is down."),
        troubles.length > maxTroubles && h("footer", {}, h("span", {}, `${count(troubles.length - maxTroubles)} more are among the `,
          h("a", { href: href("points", { show: "waiting" }) }, "waiting points"), " and the ", h("a", { href: href("links") }, "links"), "."))));
  }
  return { title: "Overview", element: h("div", {}, heading("Overview", { actions: verdict }), body), update };
}

/** @type {<T>(items: T[], good: (item: T) => boolean) => Child} */
const share = (items, good) => [count(items.filter(good).length), h("small", {}, ` of ${count(items.length)}`)];
