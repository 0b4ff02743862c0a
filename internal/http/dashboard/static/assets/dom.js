// Everything on the page is built here. Strings become text nodes and never markup,
// so no key or name can be more than text.

export const byId = (id) => document.getElementById(id);

// unprintable are the characters that cannot be seen. Some, such as U+202E, reverse the text that follows.
const unprintable = /(?![\t\n])[\p{C}\p{Zl}\p{Zp}]/gu;

function escapeCharacter(character) {
  const hex = character.codePointAt(0).toString(16);
  return hex.length > 4 ? `\\U${hex.padStart(8, "0")}` : `\\u${hex.padStart(4, "0")}`;
}

const printable = (child) => (typeof child === "string" ? child.replace(unprintable, escapeCharacter) : child);

// element("td.denied", ...) makes a td with that class. Children that are false or null are left out.
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const isSVG = tag === "svg" || tag === "path";
  const made = isSVG ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.flat(Infinity).filter((child) => child || child === 0).map(printable));
  return made;
}

// isolated is for users' text in a sentence, whose order a right-to-left script would otherwise upset.
export const isolated = (text) => element("bdi", text);

// nameOf is isolated for a key, a subject or a per value.
export const nameOf = (label) => element("bdi.name", label || '""');

// isConfirmed asks a question in a dialog. That takes plain text, where a pair of marks does the work of a bdi.
export function isConfirmed(...question) {
  const made = element("p", question);
  for (const part of made.querySelectorAll("bdi")) part.replaceWith(`\u2068${part.textContent}\u2069`);
  return confirm(made.textContent);
}

export function withAttributes(made, attributes) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

export function bar(share, tone) {
  const filled = element("div");
  filled.style.width = `${Math.min(100, 100 * share)}%`;
  return element(`div.bar.${tone}`, filled);
}

export const fact = (term, ...description) => element("div", element("dt", term), element("dd", description));

// keyed gives an element an identity among its siblings, so that fill keeps it however they are reordered.
export const keyed = (key, made) => withAttributes(made, { "data-key": key });

const handlers = ["onclick", "onsubmit", "ontoggle"];

// withHandlers sets those of handlers that are given. Unlike listeners, fill can carry them over.
export const withHandlers = (made, given) => Object.assign(made, given);

export const button = (selector, text, onclick) => withHandlers(withAttributes(element(selector, text), { type: "button" }), { onclick });

// form calls submit with its fields' values by name, and itself.
export const form = (submit, ...children) => withHandlers(element("form", ...children), {
  onsubmit(event) {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.target)), event.target);
  },
});

export const input = (label, attributes) => element("label", label, withAttributes(element("input"), { autocomplete: "off", ...attributes }));

// options takes pairs of a value and a text.
export const options = (pairs) => pairs.map(([value, text]) => keyed(value, withAttributes(element("option", text), { value })));

export const select = (label, name, pairs, attributes) => element("label", label, withAttributes(element("select", options(pairs)), { name, ...attributes }));

// fill makes a container hold the children. It changes what is there in place, so that focus, a
// selection and whatever has been typed all stay.
export const fill = (id, ...children) => updateChildren(byId(id), element("div", ...children));

const identityOf = (node) => [node.nodeName, node.dataset?.key].join(" ");

const isInUse = (node) => node.contains(document.activeElement) || node.contains(getSelection().anchorNode);

function updateChildren(parent, fresh) {
  const spare = Map.groupBy(parent.childNodes, identityOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const old = spare.get(identityOf(child))?.shift();
    return old ? update(old, child) : child;
  });
  for (const left of [...spare.values()].flat()) left.remove();
  let place = parent.firstChild;
  for (const child of wanted) {
    // A node that moves loses the focus, so the others move around that one.
    if (child === place || (child.parentNode === parent && isInUse(child))) place = child.nextSibling;
    else parent.insertBefore(child, place);
  }
}

function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // the reader opens and closes things
    if (name === "style") old.style.cssText = fresh.style.cssText; // the content policy forbids the attribute
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of handlers) old[name] = fresh[name];
  updateChildren(old, fresh);
  return old;
}

export const setText = (id, text) => fill(id, text);
