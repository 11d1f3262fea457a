// What each state and cause means for the operator. docs/runbook.md has the remedies in full.
import { words } from "./format.js";

/** @type {Record<string, [tone: Tone, label: string, remedy: string]>} */
const causes = {
  "link-down": ["bad", "Link down", "Check the other end and the way to it. The messages go by themselves once the link is back."],
  "link-stopped": ["warn", "Link stopped", "Mend what its reason names, if anything, then start the link."],
  "owner-down": ["bad", "Engine down", "Start the engine that the messages are for. If it is gone for good, move them."],
  "target-full": ["bad", "Target full", "Consume from the target, or raise its max-depth or max-bytes and reload."],
  "no-consumer": ["warn", "No consumer", "Start the application that consumes from it, or move or delete the messages."],
  "no-match": ["warn", "No selector matches", "Compare the consumers' selectors with the messages' properties, or move the messages."],
  "consumers-busy": ["warn", "Consumers busy", "The application is slow or hung. Add consumers or restart it; what it held is delivered again."],
  blocked: ["bad", "Blocked", "The first message keeps failing. Mend its consumer, or move or delete that message."],
  "mediation-stopped": ["bad", "Mediation stopped", "Start the program that runs the mediation."],
  "in-doubt": ["bad", "In doubt", "Find out which ones arrived. Delete those and release the rest; on an MQ link, resolve the batch."],
  "disk-low": ["bad", "Disk nearly full", "Free some space on the engine's disk, or consume or delete messages."],
  delayed: ["info", "Delayed", "Nothing is needed: the messages go when they are due."],
  transaction: ["info", "In a transaction", "The application must commit or roll back. Ending its connection rolls back."],
  "receive-not-allowed": ["warn", "Receive not allowed", "Set receive-allowed: true in the bus file and reload."],
  removed: ["bad", "Removed", "Put it back in the bus file and reload, or move or delete the messages."],
  held: ["bad", "Held", "The other end cannot place the first message. Mend what it names, or move or delete that message."],
  stalled: ["bad", "Stalled", "It is connected, but nothing is confirmed. Look at the other end's disk, and at the network."],
};

/** @param {string} [code] */
export function cause(code = "") {
  const [tone, label, remedy] = causes[code] ?? ["warn", words(code || "waiting"), ""];
  return { tone, label, remedy };
}

/**
 * Why a point waits, if it does.
 * @param {Api.Point} point
 */
export function causeOf(point) {
  if (point.cause === "no-consumer" && point.destination.startsWith("_SYSTEM.Exception.Destination.")) return exceptions;
  return point.cause || point.waiting_for ? cause(point.cause) : undefined;
}

/** Nobody is expected to consume exception messages. @type {ReturnType<typeof cause>} */
export const exceptions = { tone: "warn", label: "Exceptions", remedy: "Each message says why it failed. Mend that and retry it, or delete it." };

/** @type {Record<string, Tone>} */
const stateTones = { running: "ok", draining: "info", drained: "info", stopped: "warn", waiting: "warn" };

/**
 * The tone of an engine, link or channel.
 * @type {(thing: {state: string, warnings?: string[]}) => Tone}
 */
export const toneOf = ({ state, warnings }) => (warnings?.length ? "warn" : (stateTones[state] ?? "bad"));

/** @param {Tone} [tone] */
export const severity = (tone = "ok") => ["ok", "info", "warn", "bad"].indexOf(tone);

/** @type {(a: Tone, b?: Tone) => Tone} */
export const worse = (a, b) => (b && severity(b) > severity(a) ? b : a);
