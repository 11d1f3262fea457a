// The form that picks messages by ID or by selector.
import { h } from "../dom.js";
import { choice } from "./parts.js";

/**
 * @param {URLSearchParams} query
 * @param {string} verb
 * @param {(filter: {id?: string, selector?: string}) => void} submit
 */
export function messageFilter(query, verb, submit) {
  const by = choice("Search by", [["id", "Message ID"], ["selector", "Selector"]], query.has("selector") ? "selector" : "id");
  const input = h("input", { type: "search", spellcheck: "false", autocomplete: "off", value: query.get(by.value) ?? "" });
  const value = () => (input.value.trim() ? { [by.value]: input.value.trim() } : {});
  function label() {
    input.ariaLabel = by.selectedOptions[0].text;
    input.placeholder = by.value === "id" ? "ID:…" : "region = 'eu' AND total > 1000";
  }
  by.onchange = label;
  label();
  const onsubmit = (/** @type {Event} */ event) => (event.preventDefault(), submit(value()));
  return { input, value, element: h("form", { class: "filter", role: "search", onsubmit }, by, input, h("button", {}, verb)) };
}
