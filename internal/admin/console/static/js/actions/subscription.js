// Deletes a durable subscription.
import { post } from "../api.js";
import { h } from "../dom.js";
import { href } from "../routes.js";
import { confirmAction } from "../ui/confirm.js";
import { notice } from "../ui/parts.js";

/** @param {Api.Point} point */
export function deleteSubscription(point) {
  /** @type {(dryRun: boolean) => Promise<Api.Outcome>} */
  const send = (dryRun) => post("subscriptions/delete", { subscription: point.id, dry_run: dryRun });
  confirmAction({
    title: "Delete the subscription", verb: "Delete", danger: true,
    about: [h("code", {}, point.subscription), " is deleted with its messages. This cannot be undone."],
    preview: async () => ({ ready: true, content: notice("info", h("strong", {}, "Dry run: "), (await send(true)).summary) }),
    run: async () => notice("ok", (await send(false)).summary),
    after(succeeded) {
      if (succeeded) location.hash = href("points", { kind: "subscription" });
    },
  });
}
