// The actions on a link. The API has no dry run for them, so each preview is worked out from a fresh status.
import { post } from "../api.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { getStatus } from "../live.js";
import { batchInDoubt, linkTraffic } from "../traffic.js";
import { confirmAction } from "../ui/confirm.js";
import { button, choice, field, notice } from "../ui/parts.js";

/** @param {Api.Link} link */
export function linkButtons(link) {
  const { bus } = link, mq = link.kind === "mq-link";
  return [
    batchInDoubt(link) && button("Resolve…", () => resolve(bus), "primary"),
    mq && button("Ping…", () => ping(bus)),
    mq && button("Reset…", () => reset(bus)),
    link.state !== "running" && button("Start…", () => start(bus)),
    button("Stop…", () => stop(bus), "risky"),
  ];
}

/** @type {(bus: string, effect: (link: import("../traffic.js").LinkTraffic) => string) => import("../ui/confirm.js").Action["preview"]} */
const preview = (bus, effect) => async () => {
  const link = linkTraffic(await getStatus({ active: true })).find((link) => link.bus === bus);
  if (!link) throw new Error(`There is no longer a link to ${bus}.`);
  return { ready: true, content: notice("info", h("strong", {}, `The link is ${link.state}. `), effect(link)) };
};

/** @type {(bus: string, action: object) => Promise<Child>} */
const send = async (bus, action) => notice("ok", (await post("link", { bus, ...action })).summary);

/** @param {string} bus */
function start(bus) {
  confirmAction({
    title: `Start the link to ${bus}`, verb: "Start",
    about: "It connects as soon as the other end can be reached.",
    preview: preview(bus, (link) => `${plural(link.out.backlog, "waiting message")} would then be sent.`),
    run: () => send(bus, { action: "start" }),
  });
}

/** @param {string} bus */
function stop(bus) {
  confirmAction({
    title: `Stop the link to ${bus}`, verb: "Stop", danger: true,
    about: "It stays stopped until it is started, even if its gateway restarts. Nothing is lost.",
    preview: preview(bus, (link) => `${plural(link.out.backlog, "message")} would wait, with all that are sent from now on.`),
    run: () => send(bus, { action: "stop" }),
  });
}

/** @param {string} bus */
function ping(bus) {
  confirmAction({
    title: `Ping ${bus}`, verb: "Ping",
    about: "Asks the queue manager to answer on the sender channel. It changes nothing.",
    run: () => send(bus, { action: "ping" }),
  });
}

/** @param {string} bus */
function reset(bus) {
  const role = choice("Channel", [["sender", "Sender"], ["receiver", "Receiver"]]);
  const sequence = h("input", { type: "number", min: 1, max: 999_999_999, value: 1, required: true });
  confirmAction({
    title: `Reset a channel of ${bus}`, verb: "Reset", danger: true,
    about: "Sets the sequence number of the channel's next message, for when the two ends disagree.",
    fields: [field("Channel", role), field("Next sequence number", sequence)],
    preview: preview(bus, (link) => {
      const channel = link.channels?.find((channel) => channel.role === role.value);
      if (!channel) throw new Error(`The link has no ${role.value} channel.`);
      return `The next number on ${channel.name} would change from ${channel.next_sequence} to ${sequence.value}.`;
    }),
    run: () => send(bus, { action: "reset", receiver: role.value === "receiver", sequence: sequence.valueAsNumber }),
  });
}

/** @param {string} bus */
function resolve(bus) {
  const verdict = choice("Verdict", [["", "Choose…"], ["commit", "Commit: MQ has the batch"], ["backout", "Back out: MQ does not have it"]]);
  verdict.required = true;
  confirmAction({
    title: `Resolve the batch in doubt for ${bus}`, verb: "Resolve", danger: true,
    about: "On MQ, compare the channel's saved LSTLUWID with the batch in doubt. The wrong verdict loses or repeats the batch.",
    fields: field("Verdict", verdict),
    preview: preview(bus, (link) => {
      const channel = batchInDoubt(link);
      if (!channel) throw new Error("No batch is in doubt any more.");
      const effect = verdict.value === "commit" ? "removed" : "sent again";
      return `${plural(channel.in_doubt, "message")} of batch ${channel.in_doubt_luwid} would be ${effect}.`;
    }),
    run: () => send(bus, { action: verdict.value }),
  });
}
