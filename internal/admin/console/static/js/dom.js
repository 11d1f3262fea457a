// Builds and updates the DOM. A string only ever becomes a text node or an attribute's value.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * Makes an HTML element. An attribute that is false or undefined is left out, and a function is an event handler.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * Makes an SVG element.
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @type {(child: Child) => Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  return child ? [typeof child === "string" ? new Text(child) : child] : [];
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/**
 * Makes an element's children like those given, keeping the nodes that it can, so that focus, selected text and
 * animations outlive a poll. Nodes are paired by data-key, or else by position. Of handlers, only onclick is renewed.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  reconcile(parent, nodes(children));
  if (focused !== document.activeElement && (focused instanceof HTMLElement || focused instanceof SVGElement)) {
    focused.focus({ preventScroll: true }); // moving a node takes its focus
  }
}

/** @type {(parent: Element, wanted: Node[]) => void} */
function reconcile(parent, wanted) {
  const present = Map.groupBy([...parent.childNodes], keyOf);
  const kept = wanted.map((node) => {
    const old = present.get(keyOf(node))?.shift();
    return old?.nodeName === node.nodeName ? update(old, node) : node;
  });
  const staying = new Set(kept);
  for (const node of [...parent.childNodes]) if (!staying.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @type {(old: Node, model: Node) => Node} */
function update(old, model) {
  if (old instanceof Element && model instanceof Element) {
    for (const name of old.getAttributeNames()) if (!model.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of model.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    if (old instanceof HTMLElement && model instanceof HTMLElement) old.onclick = model.onclick;
    if (old instanceof HTMLInputElement && model instanceof HTMLInputElement) old.checked = model.checked;
    reconcile(old, [...model.childNodes]);
  } else if (old.nodeValue !== model.nodeValue) {
    old.nodeValue = model.nodeValue;
  }
  return old;
}

/**
 * Returns an element that index.html has.
 * @param {string} selector
 */
export const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
