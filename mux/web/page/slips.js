// Guards against accidental input: keys or taps that would reach the wrong control.

import { tell } from "./actions.js";
import { state } from "./store.js";

const DOUBLE_TAP = 500;
const NO_BOX = "There is no box for that text. Keys do nothing until you press Esc or click.";

// True from when a text box gets the focus until the user leaves it. It stays true if the page
// removes the box, as when its task is closed.
let isTyping = false;
let hasWarned = false;

export const isTextBox = (element) => element.matches("input, textarea, select");

export function expectText() {
  isTyping = true;
  hasWarned = false;
}

document.addEventListener("focusin", ({ target }) => isTextBox(target) && expectText());
document.addEventListener("click", () => (isTyping = isTextBox(document.activeElement)), true);
document.addEventListener("submit", ({ target }) => target.closest("dialog, .locked") && (isTyping = false), true);

// Whether the key must do nothing.
export function isSlip({ key, target, repeat }) {
  if (isTextBox(target)) {
    if (key === "Escape" || key === "Tab") isTyping = false;
    else expectText();
    return false;
  }
  const isText = [...key].length === 1;
  if (state.modal) {
    isTyping = false;
    // If stray typing opened a confirmation, the space or Enter that follows must not confirm it.
    if (isText && target.matches("button[autofocus]")) {
      target.closest("dialog").focus();
      return true;
    }
  } else if (isTyping) {
    if (key === "Escape" || key === "Tab") isTyping = false;
    else if (isText && !hasWarned) (hasWarned = true), tell(NO_BOX);
    return isText || key === "Enter" || key === "Escape";
  }
  if (key === " " && target.closest("#keypad")) return true; // Stray text often starts with "a ".
  return repeat && (key === "Enter" || key === " ") && target.matches("button:not(.repeatable)");
}

// A tap may move another button under the finger, so buttons briefly ignore taps after one.
let rest = null;
document.addEventListener("click", ({ target, detail }) => {
  if (!detail || !target.closest("button:not(.repeatable), a")) return;
  document.body.classList.add("just-tapped");
  clearTimeout(rest);
  rest = setTimeout(() => document.body.classList.remove("just-tapped"), DOUBLE_TAP);
}, true);
