// The dialog that every action goes through: its preview, the operator's consent, its progress and its outcome.
import { explain } from "../api.js";
import { h, part, patch } from "../dom.js";
import { refresh } from "../live.js";
import { button, notice, progress } from "./parts.js";

/**
 * @typedef {object} Job
 * @property {AbortSignal} stop asks it to end after the step that it is on
 * @property {(content: Child) => void} show
 *
 * @typedef {object} Action
 * @property {string} title
 * @property {string} verb
 * @property {Child} about
 * @property {Child} [fields]
 * @property {boolean} [danger]
 * @property {boolean} [stoppable]
 * @property {(job: Job) => Promise<{content: Child, ready: boolean}>} [preview] changes nothing
 * @property {(job: Job) => Promise<Child>} run
 * @property {(succeeded: boolean) => void} [after] called on closing, if it has run
 */

/** Milliseconds after the last key, before the preview is made again. */
const typingPause = 300;

/** @param {Action} action */
export function confirmAction(action) {
  /** @type {"asking" | "running" | "succeeded" | "failed"} */
  let phase = "asking";
  let current = new AbortController(), timer = 0;

  const output = h("div", { class: "output", role: "status" });
  const fields = h("fieldset", { oninput: () => preview(typingPause) }, action.fields);
  const cancel = button("Cancel", dismiss);
  const consent = h("button", { class: action.danger ? "danger" : "primary" }, action.verb);
  const form = h("form", { onsubmit: run },
    h("h2", { id: "action-title" }, action.title), h("p", { id: "action-about" }, action.about), fields, output, h("footer", {}, cancel, consent));
  const dialog = h("dialog", { "aria-labelledby": "action-title", "aria-describedby": "action-about", onkeydown, onclose }, form);
  const leave = () => dialog.close();

  /** Consent is always to a preview of the fields as they stand. @param {number} delay */
  function preview(delay) {
    current.abort();
    clearTimeout(timer);
    consent.disabled = true;
    const stop = (current = new AbortController()).signal;
    const show = (/** @type {Child} */ content) => void (stop.aborted || patch(output, content));
    timer = setTimeout(async () => {
      if (!form.checkValidity()) return show(null);
      show(progress("Checking…"));
      try {
        const { content, ready } = (await action.preview?.({ stop, show })) ?? { content: null, ready: true };
        show(content);
        if (!stop.aborted) consent.disabled = !ready;
      } catch (error) {
        show(notice("bad", explain(error)));
      }
    }, delay);
  }

  /** @param {SubmitEvent} event */
  async function run(event) {
    event.preventDefault();
    phase = "running";
    fields.disabled = consent.disabled = true;
    cancel.textContent = action.stoppable ? "Stop" : "Working…";
    cancel.focus();
    patch(output, progress("Working…"));
    try {
      patch(output, await action.run({ stop: current.signal, show: (content) => patch(output, content) }));
      phase = "succeeded";
    } catch (error) {
      output.querySelector(".progress")?.remove(); // what it had done stays in view
      output.append(notice("bad", explain(error)));
      phase = "failed";
    }
    consent.remove();
    cancel.textContent = "Close";
    refresh();
  }

  function dismiss() {
    if (phase === "running") current.abort();
    else dialog.close();
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const stops = [...dialog.querySelectorAll(":is(input, select, button):enabled")];
    if (event.key === "Escape") {
      event.preventDefault();
      dismiss();
    } else if (event.key === "Tab" && document.activeElement === stops.at(event.shiftKey ? 0 : -1)) {
      event.preventDefault();
      /** @type {HTMLElement} */ (stops.at(event.shiftKey ? -1 : 0)).focus();
    }
  }

  function onclose() {
    current.abort();
    clearTimeout(timer);
    removeEventListener("hashchange", leave);
    dialog.remove();
    if (document.activeElement === document.body) part("h1").focus(); // the button that opened it has gone
    if (phase !== "asking") action.after?.(phase === "succeeded");
  }

  addEventListener("hashchange", leave);
  document.body.append(dialog);
  dialog.showModal();
  preview(0);
}
