// Builds elements and updates them in place. Text only ever becomes a text node, so nothing needs escaping.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

const HANDLERS = ["onclick", "oninput", "onchange", "onkeydown", "onsubmit", "onpointermove", "onpointerleave"];

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {HTMLElement | SVGElement} Made
 * @param {Made} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
    else if (value != null) setAttribute(element, name, String(value));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/** @param {HTMLElement | SVGElement} element @param {string} name @param {string} value */
function setAttribute(element, name, value) {
  // The content security policy refuses a style attribute, but not the same through the object model.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child == null || child === false) return [];
  return [child instanceof Node ? child : new Text(String(child))];
}

/**
 * Makes `parent` hold `children`, and keeps the nodes that it can, so that focus and selection outlast a refresh.
 * An element whose `data-key` differs is replaced, lest a focused button come to stand for another row.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const [held, wanted] = [[...parent.childNodes], nodes(children)];
  wanted.forEach((node, at) => (at < held.length ? update(held[at], node) : parent.append(node)));
  held.slice(wanted.length).forEach((node) => node.remove());
}

/** @param {ChildNode} old @param {Node} node */
function update(old, node) {
  if (old instanceof Text && node instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
  } else if (
    isElement(old) &&
    isElement(node) &&
    old.tagName === node.tagName &&
    old.dataset.key === node.dataset.key
  ) {
    for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
    for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(node, name));
    patch(old, [...node.childNodes]);
  } else {
    old.replaceWith(node);
  }
}

/** @param {Node} node */
function isElement(node) {
  return node instanceof HTMLElement || node instanceof SVGElement;
}
