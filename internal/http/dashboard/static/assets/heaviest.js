import { bar, button, element, fill, keyed, nameOf, withAttributes } from "./dom.js";
import { count } from "./format.js";

export function showHeaviest(id, names, tone, onPick) {
  const item = (name) => {
    const scope = name.policy || (name.db > 0 && `database ${name.db}`);
    const row = element("div.row",
      withAttributes(nameOf(name.isCut ? `${name.text}…` : name.text), { title: name.text }),
      scope && element("small", scope), name.isShadow && element("span.pill.warn", "not enforced"), element("span", count(name.count)));
    // Whoever drags across a name wants its text.
    const pickUnlessSelecting = ({ currentTarget, detail }) => {
      if (detail === 0 || getSelection().isCollapsed || !currentTarget.contains(getSelection().anchorNode)) onPick(name);
    };
    const key = JSON.stringify([name.text, name.policy, name.db, name.isAnonymous, name.isShadow]);
    return keyed(key, element("li", button("button", [row, bar(name.count / names[0].count, name.isShadow ? "wouldDeny" : tone)], pickUnlessSelecting)));
  };
  fill(id, names ? element("ol.ranking", names.map(item)) : element("p.note", "None."));
}
