// Move, retry, delete and release, each as a job of many steps.
import { post } from "../api.js";
import { h } from "../dom.js";
import { count, plural, words } from "../format.js";
import { confirmAction } from "../ui/confirm.js";
import { button, field, notice, progress } from "../ui/parts.js";

const actions = {
  move: { done: "moved", effect: "They go to the address that you give." },
  retry: { done: "retried", effect: "Each exception message goes where it was first going." },
  release: { done: "released", effect: "Those that are pinned go back to their queue, and those in doubt are sent again. They may then arrive twice." },
  delete: { done: "deleted", effect: "This cannot be undone." },
};

/** Milliseconds between steps, while a job cannot go on. */
const waitingPause = 500;

/**
 * Gives the buttons that make sense for the messages in view.
 * @param {Api.Selection} selection
 * @param {Api.Message[]} inView
 * @param {(succeeded: boolean) => void} after
 */
export function messageButtons(selection, inView, after) {
  /** @param {keyof typeof actions} name */
  const offer = (name) => button(`${words(name)}…`, () => act(name, selection, after), name === "delete" ? "risky" : undefined);
  return [
    inView.some((message) => message.retry_to) && offer("retry"),
    inView.some(isInDoubt) && offer("release"),
    offer("move"),
    offer("delete"),
  ];
}

/** @param {Api.Message} message */
export const isInDoubt = (message) => message.state === "in-doubt" || message.state === "pinned";

/** @type {(name: keyof typeof actions, selection: Api.Selection, after: (succeeded: boolean) => void) => void} */
function act(name, selection, after) {
  const { done, effect } = actions[name];
  const to = h("input", { required: true, placeholder: "orders, or Q1@Bus2", spellcheck: "false", autocomplete: "off" });
  const inDoubt = h("input", { type: "checkbox", checked: selection.in_doubt && name !== "release" }); // or it would resend those on their way
  const request = () => ({ ...selection, action: name, to: to.value.trim() || undefined, in_doubt: inDoubt.checked });
  confirmAction({
    title: `${words(name)} messages`,
    verb: words(name),
    about: [describe(selection), " on ", h("code", {}, selection.point), `. ${effect}`],
    fields: [
      name === "move" && field("To address", to),
      name !== "release" && field("Only those in doubt, pinned or sent, which may then arrive twice or never", inDoubt),
    ],
    danger: name === "delete",
    stoppable: true,
    async preview(job) {
      const last = await steps({ ...request(), dry_run: true }, job, `would be ${done}`);
      const tone = last.done > 0 ? "info" : "warn";
      return { ready: last.done > 0, content: notice(tone, h("strong", {}, "Dry run: "), tally(last, `would be ${done}`)) };
    },
    async run(job) {
      const last = await steps(request(), job, done);
      return notice(last.next || last.skipped ? "warn" : "ok", last.next && h("strong", {}, "Stopped: "), tally(last, done));
    },
    after,
  });
}

/** @param {Api.Selection} selection */
function describe({ numbers, ids, selector }) {
  if (numbers) return plural(numbers.length, "chosen message");
  if (ids) return ["The messages with the ID ", h("code", {}, ids.join())];
  return selector ? ["The messages that match ", h("code", {}, selector)] : h("strong", {}, "Every message");
}

/**
 * Follows a job to its end. A step is never abandoned, so the count is exact even when the job is stopped.
 * @type {(request: object, job: import("../ui/confirm.js").Job, done: string) => Promise<Api.Progress>}
 */
async function steps(request, job, done) {
  for (let after; ;) {
    /** @type {Api.Progress} */
    const step = await post("messages/act", { ...request, after });
    if (!step.next || job.stop.aborted) return step;
    job.show([
      progress(`Looked at ${count(step.scanned)} of ${count(step.total)}`, step.scanned, step.total),
      h("div", {}, tally(step, done)),
      step.waiting_for && notice("warn", `Waiting: ${step.waiting_for}`),
    ]);
    if (step.waiting_for) await new Promise((resolve) => setTimeout(resolve, waitingPause));
    if (job.stop.aborted) return step;
    after = step.next;
  }
}

/** @type {(step: Api.Progress, done: string) => Child} */
function tally(step, done) {
  const skipped = Object.entries(step.skipped ?? {}).map(([reason, n]) => h("li", {}, `${count(n)} left: ${reason}`));
  return [`${plural(step.done, "message")} ${done}.`, skipped.length > 0 && h("ul", {}, skipped)];
}
