// Everything on the page is built here. Strings become text nodes and never markup,
// so no key or name can be more than text.

export const byId = (id) => document.getElementById(id);

// element("td.denied", ...) makes a td with that class. Children that are false or null are left out.
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const isSVG = tag === "svg" || tag === "path";
  const made = isSVG ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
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

// fill replaces what a container has, unless that is unchanged, or someone is
// selecting or tabbing through it.
export function fill(id, ...children) {
  const container = byId(id);
  const fresh = element("div", ...children);
  const selection = getSelection();
  const isInUse = container.querySelector(":focus-visible") || (!selection.isCollapsed && container.contains(selection.anchorNode));
  if (!isInUse && fresh.innerHTML !== container.innerHTML) container.replaceChildren(...fresh.childNodes);
}

export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

export async function request(path, options) {
  // Not a relative address, which would inherit a password from the page's own.
  const base = location.origin + location.pathname;
  const response = await fetch(new URL(`dashboard/${path}`, base), { ...options, signal: AbortSignal.timeout(10_000) });
  const body = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(body.error);
  return body;
}
