import { bar, button, element, keyed, nameOf } from "./dom.js";
import { fill } from "./fill.js";
import { count } from "./format.js";

/** @type {(id: string, names: Name[] | null, tone: Verdict, pick: (name: Name) => void) => void} */
export function showHeaviest(id, names, tone, pick) {
  const items = names?.map((name) => {
    const scope = name.policy || (name.db > 0 && `database ${name.db}`);
    const label = element(
      "div",
      nameOf(name.isCut ? `${name.text}…` : name.text),
      scope && element("small", scope),
      name.isShadow && element("span.pill.warn", "not enforced"),
    );
    const content = [
      element("div.row", label, element("span", count(name.count))),
      bar(name.count / names[0].count, name.isShadow ? "wouldDeny" : tone),
    ];
    const pickable = button("button", content, (pressed, { detail }) => {
      // Whoever drags across a name wants its text.
      const selection = getSelection();
      if (detail === 0 || !selection || selection.isCollapsed || !pressed.contains(selection.anchorNode)) pick(name);
    });
    const key = JSON.stringify([name.text, name.policy, name.db, name.isAnonymous, name.isShadow]);
    return keyed(key, element("li", pickable));
  });
  fill(id, items ? element("ol.ranking", items) : element("p.note", "None."));
}
