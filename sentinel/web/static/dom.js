// Views describe elements, and render() changes only what differs, so that focus, selection and scrolling survive
// each refresh. Strings only ever become text nodes and attribute values: nothing here parses HTML.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => void)>} Attributes */
/** @typedef {{tag: string, attributes: Attributes, children: (View | string)[]}} View */
/** @typedef {View | string | false | undefined} Child */

const svgNamespace = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();

/**
 * @param {string} tag
 * @param {Attributes | string} attributes A string is the class. An element with another `key` is never reused.
 * @param {(Child | Child[])[]} children
 * @returns {View}
 */
export function h(tag, attributes, ...children) {
  return {
    tag,
    attributes: typeof attributes === "string" ? { class: attributes || undefined } : attributes,
    // What is left out keeps its place, or its siblings would be rebuilt when it comes.
    children: children.flat().map((child) => child || ""),
  };
}

/**
 * @param {Element} parent
 * @param {(View | string)[]} views
 */
export function render(parent, views) {
  views.forEach((view, i) => {
    const old = parent.childNodes[i];
    const node = old && fits(old, view) ? old : create(parent, view);
    if (typeof view !== "string") {
      update(/** @type {HTMLElement} */ (node), view);
    } else if (node.nodeValue !== view) {
      node.nodeValue = view;
    }
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);
  });
  while (parent.childNodes.length > views.length) parent.lastChild?.remove();
}

/** @type {(node: Node, view: View | string) => boolean} */
function fits(node, view) {
  const old = shown.get(node);
  return typeof view === "string" ? !old : old?.tag === view.tag && old.attributes.key === view.attributes.key;
}

/** @type {(parent: Element, view: View | string) => ChildNode} */
function create(parent, view) {
  if (typeof view === "string") return document.createTextNode("");
  return document.createElementNS(view.tag === "svg" ? svgNamespace : parent.namespaceURI, view.tag);
}

/** @type {(element: HTMLElement, view: View) => void} */
function update(element, view) {
  const old = shown.get(element)?.attributes ?? {};
  for (const name of Object.keys({ ...old, ...view.attributes })) {
    const value = view.attributes[name];
    if (value === old[name] || name === "key") continue;
    if (name.startsWith("on")) Reflect.set(element, name, value);
    // The content security policy forbids the attribute, and allows the property.
    else if (name === "style") element.style.cssText = String(value ?? "");
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  shown.set(element, view);
  render(element, view.children);
}

/** @type {(event: Event) => string} */
export const typed = (event) => /** @type {HTMLInputElement} */ (event.target).value;
