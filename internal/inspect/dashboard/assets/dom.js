// Every string becomes a text node or an attribute's value here, so none is ever parsed as markup.

/** @typedef {Node | string | false | undefined} Child */

/** @type {(id: string) => any} */
export const byId = (id) => document.getElementById(id);

/** @type {(element: Element, attributes: Object<string, any>, children: Child[]) => any} */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

/** @type {(tag: string, attributes: Object<string, any>, ...children: Child[]) => HTMLElement} */
export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Object<string, any>, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(sentence: string) => HTMLElement} */
export const empty = (sentence) => html("p", { class: "empty" }, sentence);

/** @type {(tone: string, text: string) => HTMLElement} */
export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 * @param {number[]} numeric the columns to align right
 * @returns {HTMLElement}
 */
export function table(headings, rows, numeric = []) {
  const line = (tag, cells) => html("tr", {}, ...cells.map((cell, i) => html(tag, numeric.includes(i) ? { class: "number" } : {}, cell)));
  return html("table", {}, html("thead", {}, line("th", headings)), html("tbody", {}, ...rows.map((cells) => line("td", cells))));
}

/**
 * Gives parent these children, and touches only what differs, so that selected text and scrolling outlast a poll.
 * @param {Element} parent
 * @param {(Node | string)[]} children
 */
export function show(parent, ...children) {
  children.forEach((child, i) => {
    const old = parent.childNodes[i];
    const wanted = typeof child === "string" ? new Text(child) : child;
    if (!old) parent.append(wanted);
    else if (old instanceof Element && old.cloneNode().isEqualNode(wanted.cloneNode())) show(old, ...wanted.childNodes);
    else if (!old.isEqualNode(wanted)) old.replaceWith(wanted);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}
