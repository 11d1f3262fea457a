// The small pieces that pages are made of.
import { h, svg } from "../dom.js";

/** Each is drawn in a square of 16. @type {Record<Tone, [outline: string, mark: string]>} */
const shapes = {
  ok: ["M8 1a7 7 0 1 0 0 14A7 7 0 0 0 8 1z", "M5.2 8.2l2 2 3.6-4"],
  info: ["M4 1.5h8A2.5 2.5 0 0 1 14.5 4v8a2.5 2.5 0 0 1-2.5 2.5H4A2.5 2.5 0 0 1 1.5 12V4A2.5 2.5 0 0 1 4 1.5z", "M8 7.6v3.6M8 4.8v.1"],
  warn: ["M6.7 1.8a1.5 1.5 0 0 1 2.6 0l6.2 10.9a1.5 1.5 0 0 1-1.3 2.3H1.8a1.5 1.5 0 0 1-1.3-2.3z", "M8 5.8v3.4M8 12v.1"],
  bad: ["M5 .8h6L15.2 5v6L11 15.2H5L.8 11V5z", "M5.7 5.7l4.6 4.6M10.3 5.7l-4.6 4.6"],
};

/** @type {(tone: Tone, place?: {x: number, y: number}) => SVGElement} */
export function icon(tone, place) {
  const [outline, mark] = shapes[tone];
  return svg("svg", { class: `icon ${tone}`, viewBox: "0 0 16 16", width: 14, height: 14, "aria-hidden": "true", ...place },
    svg("path", { d: outline }), svg("path", { d: mark, class: "mark" }));
}

/** @type {(tone: Tone, label: string) => HTMLElement} */
export const state = (tone, label) => h("span", { class: `state ${tone}` }, icon(tone), label);

/** @type {(tone: Tone, ...content: Child[]) => HTMLElement} */
export const notice = (tone, ...content) => h("div", { class: `notice ${tone}` }, icon(tone), h("div", {}, content));

/** @type {(label: string, onclick: () => unknown, kind?: string) => HTMLButtonElement} */
export const button = (label, onclick, kind) => h("button", { type: "button", class: kind, "data-key": label, onclick }, label);

/** @type {(title: string, parts?: {trail?: [label: string, href: string][], about?: Child, actions?: Child}) => HTMLElement} */
export function heading(title, { trail, about, actions } = {}) {
  return h("header", { class: "heading" },
    h("div", {},
      trail && h("nav", { class: "trail", "aria-label": "Breadcrumb" }, trail.map(([label, href]) => h("a", { href }, label))),
      h("h1", { tabindex: -1 }, title),
      about && h("div", { class: "about" }, about)),
    actions && h("div", { class: "actions" }, actions));
}

/** @type {(title: string, aside: Child, ...content: Child[]) => HTMLElement} */
export function card(title, aside, ...content) {
  return h("section", { class: "card", "aria-label": title, "data-key": title }, h("header", {}, h("h2", {}, title), aside), content);
}

/** @param {Child[]} content */
export const empty = (...content) => h("p", { class: "empty" }, content);

/** @typedef {[label: string, value: Child][]} Labelled */

/** @type {(kind: string, entries: Labelled) => HTMLElement} */
function labelled(kind, entries) {
  return h("dl", { class: kind }, entries.map(([label, value]) => value && h("div", {}, h("dt", {}, label), h("dd", {}, value))));
}

/** A row of large figures. Those with no value are left out. @param {Labelled} entries */
export const figures = (entries) => labelled("figures", entries);

/** A list of names and values. Those with no value are left out. @param {Labelled} entries */
export const facts = (entries) => labelled("facts", entries);

/** @type {(label: string, control: HTMLElement) => HTMLElement} */
export function field(label, control) {
  const ticked = control instanceof HTMLInputElement && control.type === "checkbox";
  return ticked ? h("label", { class: "tick" }, control, label) : h("label", { class: "field" }, h("span", {}, label), control);
}

/** @type {(label: string, options: [value: string, label: string][], chosen?: string | null) => HTMLSelectElement} */
export function choice(label, options, chosen) {
  return h("select", { "aria-label": label }, options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

/** With no total, it only shows that work goes on. @type {(text: string, done?: number, total?: number) => HTMLElement} */
export function progress(text, done, total) {
  return h("div", { class: "progress" }, h("progress", { "aria-label": "Progress", value: total ? done : undefined, max: total || undefined }), text);
}
