// Polls the status. It asks only for the points that are active, and for the one whose page is open.
import { explain, get } from "./api.js";
import { record } from "./samples.js";

const interval = 2000;
const patience = 15_000;

/** The last status stays while the API is lost. `watched` is the point that it was sure to ask for. */
export const live = {
  /** @type {Api.Status | undefined} */
  status: undefined,
  /** @type {string | undefined} */
  watched: undefined,
  lost: "",
};

/** @type {string | undefined} */
let wanted;
let changed = () => {};
let timer = 0, polling = false, again = false;

/** @param {() => void} listener */
export function startPolling(listener) {
  changed = listener;
  refresh();
}

/** @type {(point: string, until: AbortSignal) => void} */
export function watch(point, until) {
  wanted = point;
  until.addEventListener("abort", () => (wanted = undefined));
  refresh();
}

/** Polls now, or as soon as the poll that is under way has ended. */
export async function refresh() {
  again = polling;
  if (polling) return;
  polling = true;
  clearTimeout(timer);
  try {
    Object.assign(live, await poll(wanted), { lost: "" });
  } catch (error) {
    live.lost = explain(error);
  }
  polling = false;
  timer = setTimeout(refresh, again ? 0 : interval);
  changed();
}

/** @param {string | undefined} watched */
async function poll(watched) {
  const status = await getStatus({ active: true });
  if (watched && !status.points.some((point) => point.id === watched)) {
    status.points.push(...(await getStatus({ point: watched })).points);
  }
  record(status, watched);
  return { status, watched };
}

/** @type {(query: {active?: boolean, point?: string}) => Promise<Api.Status>} */
export const getStatus = (query) => get("status", query, AbortSignal.timeout(patience));
