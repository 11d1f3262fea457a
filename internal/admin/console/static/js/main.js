// Opens the page that the address names, and keeps it and the frame around it up to date.
import { h, part, patch } from "./dom.js";
import { clock } from "./format.js";
import { live, startPolling } from "./live.js";
import { enginesPage } from "./pages/engines.js";
import { findPage } from "./pages/find.js";
import { linkPage } from "./pages/link.js";
import { linksPage } from "./pages/links.js";
import { messagePage } from "./pages/message.js";
import { overviewPage } from "./pages/overview.js";
import { pointPage } from "./pages/point.js";
import { pointsPage } from "./pages/points.js";
import { currentRoute, href } from "./routes.js";
import { heading, notice, state } from "./ui/parts.js";

/** @type {Map<string, {open: (query: URLSearchParams, closed: AbortSignal) => Page, section: string}>} */
const routes = new Map([
  ["", { open: overviewPage, section: "" }],
  ["points", { open: pointsPage, section: "points" }],
  ["point", { open: pointPage, section: "points" }],
  ["message", { open: messagePage, section: "points" }],
  ["links", { open: linksPage, section: "links" }],
  ["link", { open: linkPage, section: "links" }],
  ["engines", { open: enginesPage, section: "engines" }],
  ["find", { open: findPage, section: "find" }],
]);

/** @type {Page} */
let page;
let closing = new AbortController();

function openPage() {
  closing.abort();
  closing = new AbortController();
  const { page: name, query } = currentRoute();
  const route = routes.get(name);
  page = route?.open(query, closing.signal) ?? { title: "No such page", element: heading("No such page") };
  part("main").replaceChildren(page.element);
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = route && link.getAttribute("href") === href(route.section) ? "page" : null;
  }
  update();
  scrollTo(0, 0);
  focusPage();
}

const focusPage = () => (page.focus ?? part("h1")).focus({ preventScroll: true });

function update() {
  const { status, lost } = live;
  document.title = [page.title, status?.bus, "Busway"].filter(Boolean).join(" · ");
  document.body.classList.toggle("stale", lost !== "");
  patch(part("#bus"), status?.bus);
  patch(part("#connection"), lost ? state("bad", "Offline") : status && state("ok", "Live"));
  patch(part("#notices"), lost ? lostNotice() : status?.partial && partialNotice(status));
  if (status) page.update?.(status);
}

function lostNotice() {
  const shown = live.status ? ` This page shows the bus as it was at ${clock(live.status.time)}.` : "";
  return notice("bad", h("strong", {}, "Connection lost. "), `${live.lost}${shown} Trying again.`);
}

/** @param {Api.Status} status */
function partialNotice(status) {
  const silent = status.engines.filter((engine) => engine.state === "unreachable").map((engine) => engine.name);
  return notice("warn", h("strong", {}, "Partial answer. "), `The points and messages of ${silent.join(", ")} are missing.`);
}

/** @param {KeyboardEvent} event */
function findOnSlash(event) {
  const typing = event.target instanceof Element && event.target.closest("input:not([type=checkbox]), dialog");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.altKey || typing) return;
  event.preventDefault();
  if (currentRoute().page === "find") return focusPage();
  // Opened at once, so that the next key already goes to its field.
  history.pushState(null, "", href("find"));
  openPage();
}

part("#skip").onclick = focusPage;
addEventListener("keydown", findOnSlash);
addEventListener("hashchange", openPage);
openPage();
startPolling(update);
