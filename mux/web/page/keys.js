// Keyboard shortcuts. A key clicks the control that declares it, so it works only when that control does.

import { openModal, undo, undoable } from "./actions.js";
import { linkTo } from "./board.js";
import { h } from "./dom.js";
import { expectText, isSlip, isTextBox } from "./slips.js";
import { drawNow, state } from "./store.js";

const HELP = {
  Anywhere: [
    ["1 – 5", "Board, inbox, terminals, timeline, usage"],
    ["n", "New task"],
    ["i", "The next task that needs you"],
    ["h j k l", "Move among cards and lines; so do the arrows"],
    ["Enter", "Open the card, or comment on the line"],
    ["/", "Filter"],
    ["u", "Undo"],
    ["Esc", "Leave the field, or go back to the board"],
    ["Ctrl Enter", "Submit the text"],
  ],
  "On a task": [
    ["t d c g", "Terminal, diff, messages, log"],
    ["a", "Answer the dialog"],
    ["s", "Write to the agent, even while it works"],
    ["I", "Interrupt its turn"],
    ["r p", "Start or resume; stop"],
    ["m x", "Open the merge step, where Enter lands; discard"],
    ["S F", "Sync; send a failure back"],
    ["L", "Start or stop its dev server"],
  ],
};
const DIRECTIONS = { h: [-1, 0], j: [0, 1], k: [0, -1], l: [1, 0] };
const ARROWS = { ArrowLeft: "h", ArrowDown: "j", ArrowUp: "k", ArrowRight: "l" };

export const help = () =>
  openModal("Keys", () =>
    Object.entries(HELP).map(([title, rows]) => [
      h("h3", null, title),
      h("dl", null, rows.map(([keys, text]) => [h("dt", null, h("kbd", null, keys)), h("dd", null, text)])),
    ]));

// Focuses the nearest [data-stop] element in that direction, whatever the layout.
function move([right, down]) {
  const stops = [...document.querySelectorAll("[data-stop]")].filter((stop) => stop.checkVisibility());
  const from = document.activeElement;
  if (!stops.includes(from)) return stops.find((stop) => stop.getBoundingClientRect().top > 0)?.focus();
  const here = from.getBoundingClientRect();
  let [best, least] = [from, Infinity];
  for (const stop of stops) {
    const there = stop.getBoundingClientRect();
    const [x, y] = [there.left - here.left, there.top - here.top];
    const distance = down ? Math.abs(y) + 1000 * Math.abs(x) : 1000 * Math.abs(x) + Math.abs(y);
    if (x * right + y * down > 1 && distance < least) [best, least] = [stop, distance];
  }
  best.focus();
}

function next() {
  const { inbox } = state.board;
  const at = inbox.findIndex((entry) => location.hash.split("/")[2] === entry.ref);
  if (inbox.length) location.hash = linkTo(state.cards.get(inbox[(at + 1) % inbox.length].ref));
}

const focus = (selector) => document.querySelector(selector)?.focus();

function write(selector) {
  expectText();
  focus(selector);
}

function message() {
  const task = /^#\/task\/[^/]+/.exec(location.hash)?.[0];
  drawNow();
  if (task && !document.querySelector("#message")) {
    location.hash = `${task}/messages`;
    drawNow();
  }
  write("#message");
}

const OTHERS = {
  "/": () => write("#filter"),
  a: () => focus("#keypad button"),
  s: message,
  i: next,
  u: () => !location.hash.startsWith("#/task/") && undoable() && undo(undoable()),
  Escape: () => (location.hash = "#/board"),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (isSlip(event)) return event.preventDefault();
  if (state.modal || !state.board) return;
  const { key, target } = event;
  if (isTextBox(target)) return key === "Escape" && target.blur();
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  const direction = DIRECTIONS[key] ?? (target.matches("[data-stop]") && DIRECTIONS[ARROWS[key]]);
  if (target.closest("#keypad") && /^\d$/.test(key)) {
    [...document.querySelectorAll("#keypad kbd")].find((cap) => cap.textContent === key && !event.repeat)?.click();
  } else if (control) event.repeat || control.click();
  else if (direction) move(direction);
  else if (Object.hasOwn(OTHERS, key)) OTHERS[key]();
  else return;
  event.preventDefault();
});
