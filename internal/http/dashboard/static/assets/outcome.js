// Each change is sent from here, and its outcome is shown beside the button that asked for it.

import { button, byId, element, withAttributes } from "./dom.js";
import { fill } from "./fill.js";
import { messageOf, ServerError } from "./server.js";

const doubleClickMs = 1000;
const doubleClickPixels = 5;

/** The buttons and forms whose changes have had no answer yet. */
const pending = new WeakSet();

/** @type {(pressed: Element, change: Change, reload: () => void) => Promise<boolean>} */
export async function makeChange(pressed, change, reload) {
  if (pending.has(pressed)) return false;
  pending.add(pressed);
  const outcome = addOutcome(pressed);
  /** @type {(state: string, ...text: Content[]) => void} */
  const report = (state, ...text) => {
    outcome.className = `outcome ${state}`;
    if (!outcome.isConnected) byId("finding").prepend(outcome); // another name has been looked up
    fill(outcome, change.title(), ": ", text);
    outcome.scrollIntoView({ block: "nearest" });
  };
  report("pending", "Waiting for the server.");
  try {
    const { changed } = await change.send();
    const { undo } = change;
    const undoButton = undo && button("button.quiet", "Undo", (again) => makeChange(again, undo(), reload));
    report(changed ? "good" : "warn", changed ? [change.ifChanged, " ", undoButton] : change.ifUnchanged);
    if (pressed.closest(".outcome")) pressed.closest(".outcome")?.remove();
    return true;
  } catch (error) {
    const isCertain = error instanceof ServerError && error.status < 500;
    report("bad", isCertain ? "Nothing was changed" : "That may or may not have been done", `: ${messageOf(error)}.`);
    return false;
  } finally {
    pending.delete(pressed);
    reload();
  }
}

/**
 * Of the earlier outcomes, this leaves those that are awaited, or that can be undone.
 * @param {Element} pressed
 */
function addOutcome(pressed) {
  const outcome = withAttributes(element("p.outcome"), { role: "status" });
  pressed.closest(".outcome, form, .row, .actions")?.after(outcome);
  for (const earlier of document.querySelectorAll(".outcome:not(.pending)")) {
    if (earlier.querySelector("button")) earlier.className = "outcome earlier";
    else if (earlier !== outcome) earlier.remove();
  }
  return outcome;
}

let lastClick = { timeStamp: -doubleClickMs, clientX: 0, clientY: 0 };

// By the second click of two, another button may have moved under the pointer.
byId("finding").addEventListener(
  "click",
  (event) => {
    const isOfPointer = event.detail > 0;
    if (!isOfPointer || !(event.target instanceof Element) || !event.target.closest("button")) return;
    const distance = Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY);
    if (event.detail > 1 || (distance < doubleClickPixels && event.timeStamp - lastClick.timeStamp < doubleClickMs)) {
      event.preventDefault();
      event.stopPropagation();
    }
    lastClick = event;
  },
  { capture: true },
);
