// Agents' terminals: one, the grid of all, and the keys that answer a dialog.

import { change } from "./actions.js";
import { h, memo } from "./dom.js";
import { clearSent, kept } from "./drafts.js";
import { empty, filter, heading, matches, meter, name, pill, submitted } from "./parts.js";
import { idOf, mayChange, redraw, state } from "./store.js";

const RULE = /^\s*[^\w\s]?([─━═╌┄▔▁_=-])\1{30,}[^\w\s]?$/;
const FILLER = /( {12,}|[─━═╌┄▔▁]{12,})/;
const OPTION = /^[\s│┃]*([❯›>●→]?)\s*([1-9])[.)]\s+(.+?)[\s│┃]*$/;
const EFFECTS = ["bold", "dim", "italic", "underline", "strike", "conceal"];
const KEYS = { Escape: "Esc", Tab: "Tab", Left: "←", Up: "↑", Down: "↓", Right: "→", " ": "Space", BSpace: "⌫", Enter: "Enter" };
const REPEATABLE = ["Tab", "Left", "Up", "Down", "Right", "BSpace"];
const INPUT_DELAY = 700;

const colour = (value) => (typeof value === "number" ? `var(--ansi-${value})` : value);
const textOf = (line) => line.map(([text]) => text).join("");

// Where the pane is wider than its box, long lines wrap and runs of spaces or rules shrink.
const squeezed = (text) => text.split(FILLER).map((part, index) => (index % 2 ? h("span", { class: "filler" }, part) : part));

function piece([text, style], isRule) {
  const content = isRule ? text : squeezed(text);
  if (!style) return content;
  let [color, background] = [colour(style.fg), colour(style.bg)];
  if (style.reverse) [color, background] = [background ?? "var(--screen)", color ?? "var(--ink)"];
  return h("span", { class: EFFECTS.filter((effect) => style[effect]).join(" "), style: { color, background } }, content);
}

// Lines are keyed by their content, so that scrolling moves them and draws only the new ones.
function drawn(lines) {
  const seen = new Map();
  return lines.map((line) => {
    const content = JSON.stringify(line);
    seen.set(content, (seen.get(content) ?? 0) + 1);
    const isRule = RULE.test(textOf(line));
    return h("div", { key: seen.get(content) + content, class: isRule && "rule" }, line.map((part) => piece(part, isRule)));
  });
}

const whole = memo(({ lines }) => h("div", { class: "lines" }, lines.length ? drawn(lines) : "The screen is empty."));
const tail = memo(({ lines }) => h("div", { class: "lines" }, drawn(lines.slice(-18))));

export function screen(card) {
  const shown = state.terminals.get(card.ref);
  return [
    h("div", { class: "terminal", "data-watch": card.ref, tabindex: 0, role: "region", "aria-label": "Terminal" }, shown && whole(shown)),
    mayChange() && shown?.dialog && card.status === "waiting" && keypad(card, shown),
  ];
}

// The last numbered list, if it has a cursor: a list in the agent's prose has none.
function optionsIn(lines) {
  let found = [];
  for (const line of lines.slice(-25)) {
    const [, cursor, key, label] = OPTION.exec(textOf(line)) ?? [];
    if (key === "1") found = [];
    if (Number(key) === found.length + 1) found.push({ cursor, key, label });
  }
  return found.some((option) => option.cursor) ? found : [];
}

let settled = { dialog: null, at: 0 };

// A new dialog briefly ignores keys, so that a second tap cannot approve it unread.
// The server responds to a key only once the agent has redrawn; other keys are ignored until then.
function keypad(card, { dialog, lines }) {
  if (settled.dialog !== dialog) {
    settled = { dialog, at: performance.now() + INPUT_DELAY };
    setTimeout(redraw, INPUT_DELAY + 20);
  }
  const path = `tasks/${card.ref}/answer`;
  const waits = performance.now() < settled.at || state.busy.has(path);
  const press = async (...keys) => !waits && change(path, { dialog, keys });
  const button = (key, props, ...label) =>
    h("button", { type: "button", "aria-disabled": String(waits), onclick: () => press(key), ...props }, label);
  const type = submitted(async ({ text }, form) => text && (await press(...text)) && clearSent(`dialog ${card.ref}`, form.elements.text, text));
  const options = optionsIn(lines);
  return h("section", { class: "keypad", id: "keypad", "aria-label": "Answer" },
    h("div", { class: "options" }, options.map(({ key, label }) => button(key, { key: dialog + key }, h("kbd", null, key), h("span", null, label)))),
    h("details", { open: !options.length || Boolean(kept(`dialog ${card.ref}`).value) },
      h("summary", null, "Keys and text"),
      h("div", { class: "keys" }, Object.entries(KEYS).map(([key, label]) => button(key, { "aria-label": key.trim() || label, class: REPEATABLE.includes(key) && "repeatable" }, label))),
      h("form", { class: "compose", onsubmit: type },
        h("input", { name: "text", "aria-label": "Text for the dialog", placeholder: "Text for the dialog", autocomplete: "off", autocapitalize: "off", maxlength: 500, ...kept(`dialog ${card.ref}`) }),
        h("button", { "aria-disabled": String(waits) }, "Type"))));
}

// Those that need an answer come first, in the inbox's order, then those at work, then the finished.
function placeOf(card) {
  const place = state.board.inbox.findIndex((entry) => entry.ref === card.ref && entry.need !== "review");
  return place >= 0 ? place : state.board.inbox.length + (card.state === "review");
}

export function grid() {
  const running = [...state.cards.values()].filter((card) => card.running).sort((a, b) => placeOf(a) - placeOf(b) || a.repo.localeCompare(b.repo) || a.id - b.id);
  if (!running.length) return empty("No agent is running", "Each running agent's terminal shows here, live.");
  const tiles = running.filter(matches).map((card) => {
    const shown = state.terminals.get(card.ref);
    return h("a", { key: card.ref, id: `tile-${card.ref}`, class: `tile is-${card.look.tone}`, href: `#/task/${card.ref}`, "data-stop": true, "aria-label": `Task ${idOf(card.ref)}: ${card.title}` },
      h("header", null, h("span", { class: "title" }, name(card)), meter(card.context), pill(card.look)),
      h("div", { class: "terminal", "data-watch": card.ref }, shown && tail(shown)));
  });
  return [heading("Terminals", filter()), h("div", { class: "grid" }, tiles)];
}
