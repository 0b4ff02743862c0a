// The page is drawn afresh at each refresh, and what is on show is then changed in place to match. So the
// focus, a selection and whatever has been typed all stay.

import { byId, element } from "./dom.js";

/** @type {(container: string | Element, ...children: Content[]) => void} */
export const fill = (container, ...children) =>
  updateChildren(typeof container === "string" ? byId(container) : container, element("div", children));

// An outcome belongs to no drawing. It stays where it was put, or takes the place of what held it.
const pinned = ".outcome";

/** @param {Node | null} node */
const isPinned = (node) => node instanceof Element && node.matches(pinned);

/** @param {Node} node */
const identityOf = (node) => `${node.nodeName} ${node instanceof Element && node.getAttribute("data-key")}`;

/** @param {Node} node */
const isInUse = (node) => node.contains(document.activeElement) || node.contains(getSelection()?.anchorNode ?? null);

/** @type {(parent: Element, fresh: Element) => void} */
function updateChildren(parent, fresh) {
  const drawn = [...parent.childNodes].filter((child) => !isPinned(child));
  const spare = Map.groupBy(drawn, identityOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const old = spare.get(identityOf(child))?.shift();
    return old ? update(old, child) : child;
  });
  for (const left of [...spare.values()].flat()) {
    left.replaceWith(...(left instanceof Element ? left.querySelectorAll(pinned) : []));
  }
  let place = parent.firstChild;
  for (const child of wanted) {
    while (place && isPinned(place)) place = place.nextSibling;
    // A node that moves loses the focus, so the others move around that one.
    if (child === place || (child.parentNode === parent && isInUse(child))) place = child.nextSibling;
    else parent.insertBefore(child, place);
  }
}

/** @type {(old: ChildNode, fresh: ChildNode) => ChildNode} */
function update(old, fresh) {
  if (old instanceof Element) updateElement(/** @type {HTMLElement} */ (old), /** @type {HTMLElement} */ (fresh));
  else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  return old;
}

/** @type {(old: HTMLElement, fresh: HTMLElement) => void} */
function updateElement(old, fresh) {
  const names = new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()]);
  names.delete("open"); // the reader opens and closes things
  names.delete("style"); // the content policy forbids the attribute
  for (const name of names) {
    const value = fresh.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
  if (old.style.cssText !== fresh.style.cssText) old.style.cssText = fresh.style.cssText;
  // Unlike listeners, these can be carried over.
  Object.assign(old, { onclick: fresh.onclick, onsubmit: fresh.onsubmit, ontoggle: fresh.ontoggle });
  updateChildren(old, fresh);
}
