// Everything on the page is built here. Strings become text nodes and never markup,
// so no key or name can be more than text.

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(id: string) => HTMLInputElement} */
export const fieldById = (id) => /** @type {HTMLInputElement} */ (byId(id));

// These cannot be seen. Some, such as U+202E, reverse the text that follows.
const unprintable = /(?![\t\n])[\p{C}\p{Zl}\p{Zp}]/gu;

/** @param {string} character */
function escapeCharacter(character) {
  const hex = (character.codePointAt(0) ?? 0).toString(16);
  return hex.length > 4 ? `\\U${hex.padStart(8, "0")}` : `\\u${hex.padStart(4, "0")}`;
}

/** @type {(content: Content) => (Node | string)[]} */
function nodesOf(content) {
  if (Array.isArray(content)) return content.flatMap(nodesOf);
  if (content instanceof Node) return [content];
  return content || content === 0 ? [String(content).replace(unprintable, escapeCharacter)] : [];
}

/**
 * Given "td.denied", this makes a td with that class.
 * @type {(selector: string, ...children: Content[]) => HTMLElement}
 */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const namespace = tag === "svg" || tag === "path" ? "2000/svg" : "1999/xhtml";
  const made = /** @type {HTMLElement} */ (document.createElementNS(`http://www.w3.org/${namespace}`, tag));
  made.classList.add(...classes);
  made.append(...nodesOf(children));
  return made;
}

/**
 * Users' text in a sentence needs this, or a right-to-left script would upset the order.
 * @param {string} text
 */
export const isolated = (text) => element("bdi", text);

/** @param {string} label a key, a subject or a per value */
export const nameOf = (label) => element("bdi.name", label || '""');

/** @type {(parts: Content[], separator: string) => Content} */
export const joined = (parts, separator) => parts.filter(Boolean).map((part, i) => [i > 0 && separator, part]);

/**
 * A dialog takes plain text, where a pair of marks does the work of a bdi.
 * @param {Content[]} question
 */
export function isConfirmed(...question) {
  const made = element("p", question);
  for (const part of made.querySelectorAll("bdi")) part.replaceWith(`\u2068${part.textContent}\u2069`);
  return confirm(made.textContent);
}

/** @type {(made: HTMLElement, attributes: Fields) => HTMLElement} */
export function withAttributes(made, attributes) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** @type {(share: number, tone: string) => HTMLElement} */
export function bar(share, tone) {
  const filled = element("div");
  filled.style.width = `${Math.min(100, 100 * share)}%`;
  return element(`div.bar.${tone}`, filled);
}

/** @type {(term: string, ...description: Content[]) => HTMLElement} */
export const fact = (term, ...description) => element("div", element("dt", term), element("dd", description));

/**
 * A key is an element's identity among its siblings, so that fill keeps it however they are reordered.
 * @type {(key: string, made: HTMLElement) => HTMLElement}
 */
export const keyed = (key, made) => withAttributes(made, { "data-key": key });

/** @type {(selector: string, text: Content, press: (pressed: Element, event: MouseEvent) => void) => HTMLElement} */
export function button(selector, text, press) {
  const made = withAttributes(element(selector, text), { type: "button" });
  made.onclick = (event) => press(/** @type {Element} */ (event.currentTarget), event);
  return made;
}

/** @type {(submit: (fields: Fields, form: HTMLFormElement) => void, ...children: Content[]) => HTMLElement} */
export function form(submit, ...children) {
  const made = element("form", children);
  made.onsubmit = (event) => {
    event.preventDefault();
    const shown = /** @type {HTMLFormElement} */ (event.target);
    submit(/** @type {Fields} */ (Object.fromEntries(new FormData(shown))), shown);
  };
  return made;
}

/** @type {(label: Content, attributes: Fields) => HTMLElement} */
export const input = (label, attributes) =>
  element("label", label, withAttributes(element("input"), { autocomplete: "off", ...attributes }));

/** @param {string[][]} pairs of a value and a text */
export const options = (pairs) =>
  pairs.map(([value, text]) => keyed(value, withAttributes(element("option", text), { value })));

/** @type {(label: string, pairs: string[][], attributes: Fields) => HTMLElement} */
export const select = (label, pairs, attributes) =>
  element("label", label, withAttributes(element("select", options(pairs)), attributes));
