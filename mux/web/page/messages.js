// A task's threads, with the user and with other tasks, and the box to write in.

import { change, command, tell, tellReceipt } from "./actions.js";
import { h } from "./dom.js";
import { clearSent, drafts } from "./drafts.js";
import { count, draft, empty, panel, pending, submitted, trouble, when } from "./parts.js";
import { load, post } from "./server.js";
import { beside, mayChange, state, subject } from "./store.js";

let readUpTo = 0;

function bubble(message, isOwn) {
  const fate = message.open ? "awaits an answer" : !["delivered", "unread"].includes(message.state) && message.state;
  const facts = [message.sender, when(message.at), fate, message.why].filter(Boolean).join(" · ");
  return h("div", { key: message.id, class: `message ${isOwn ? "own" : ""} ${message.open ? "open" : ""}` },
    h("small", null, facts),
    h("p", { class: "prose" }, message.text));
}

function thread(card, { tasks, paused, messages }) {
  const other = tasks.find((id) => id !== card.id);
  async function settle(verb) {
    const done = await change(`tasks/${card.ref}/messages/${verb}`, { other });
    if (done) tell(`${count(done.queued ?? done.dropped, "message")} ${verb === "drop" ? "dropped" : "queued"}.`);
  }
  const verbs = mayChange() && h("div", { class: "verbs" },
    h("button", { onclick: () => settle("resume") }, "Let them go on"),
    h("button", { onclick: () => settle("drop") }, "Drop what is held"));
  return panel(other ? ["With ", h("a", { href: `#/task/${beside(card, other)}/messages` }, `task ${other}`)] : "With you",
    messages.map((message) => bubble(message, other ? message.from === card.id : message.to === card.id)),
    paused && trouble({ error: "this thread is paused" }, "warning", verbs));
}

export function messages(card) {
  const entry = load(`tasks/${card.ref}/messages`, state.logged.get(card.ref));
  if (!entry.data) return pending(entry);
  const unread = entry.data.flatMap((one) => one.messages).filter((message) => message.state === "unread" && !message.open);
  const last = Math.max(0, ...unread.map((message) => message.id));
  if (last && beside(card, last) !== readUpTo && mayChange() && !document.hidden) {
    readUpTo = beside(card, last);
    post(`tasks/${card.ref}/messages/read`, { up_to: last }).catch(() => (readUpTo = 0));
  }
  if (!entry.data.length) return empty("No messages", "What you, this agent and other agents say to each other shows here.");
  return entry.data.map((one) => thread(card, one));
}

function queued(card, key, message) {
  async function takeBack() {
    const taken = await change(`tasks/${card.ref}/messages/take-back`, { message: message.id });
    if (!taken) return;
    drafts.set(key, `${taken.text}\n\n${drafts.get(key) ?? ""}`.trimEnd());
    const box = document.querySelector(`#message[data-task="${card.ref}"]`);
    if (box) box.value = drafts.get(key);
  }
  const interrupt = () => command(card, "interrupt");
  return h("div", { key: message.id, class: "queued" },
    h("p", null, h("small", null, `Queued${message.why ? `: ${message.why}` : ""}`), message.text),
    message.needs_interrupt && card.can.includes("interrupt") && h("button", { onclick: interrupt }, "Interrupt and send"),
    message.is_yours && h("button", { class: "plain", onclick: takeBack }, "Take back"));
}

export function composer(card) {
  if (!mayChange() || !card.can.includes("send")) return null;
  const [key, path] = [`message ${card.ref}`, `tasks/${card.ref}/send`];
  const send = submitted(async ({ text, later }, form) => {
    const where = subject();
    const receipt = await change(path, { text, now: !later });
    if (!receipt) return;
    clearSent(key, form.elements.text, text);
    if (receipt.state !== "queued") tellReceipt(receipt, where);
  });
  const placeholder = card.question ? "Your answer" : "Message the agent";
  const canWait = card.is_mid_turn && !card.question;
  return [
    card.queued_messages.map((message) => queued(card, key, message)),
    h("form", { class: "compose", onsubmit: send },
      draft(key, { id: "message", "data-task": card.ref, rows: 1, required: true, placeholder, "aria-label": placeholder }),
      h("button", { disabled: state.busy.has(path) }, canWait ? "Send now" : "Send"),
      canWait && h("button", { name: "later", value: "yes", class: "plain", disabled: state.busy.has(path) }, "After this turn")),
  ];
}
