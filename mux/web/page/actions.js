// Actions that change state, with their forms, confirmations and result toasts.

import { h } from "./dom.js";
import { draft, iconButton, name, sentence, submitted, trouble } from "./parts.js";
import { load, post } from "./server.js";
import { drawNow, mayChange, redraw, set, state } from "./store.js";

const TOAST_STAYS = 7000;

function toast(body, stays) {
  const close = () => set({ toasts: state.toasts.filter((other) => other !== made) });
  const made = h("div", { class: "toast", key: Math.random() }, body, iconButton("close", "Dismiss", close));
  set({ toasts: [...state.toasts.slice(-1), made] });
  if (stays) setTimeout(close, stays);
}

export const tell = (text) => toast(h("p", null, text), TOAST_STAYS);
export const complain = (problem, ...more) => toast(trouble(problem, "error", more));

// Returns the answer, or null once the failure has been shown. A second click meanwhile does nothing.
export async function change(path, body, failed = complain) {
  if (state.busy.has(path)) return null;
  state.busy.add(path);
  set({ toasts: [] });
  try {
    return await post(path, body);
  } catch (problem) {
    failed(problem);
    return null;
  } finally {
    state.busy.delete(path);
    redraw();
  }
}

export const closeModal = () => set({ modal: null });

export function openModal(title, body) {
  const key = Math.random();
  const modal = () =>
    h("dialog", { key, tabindex: -1, "aria-label": title, mount: (dialog) => dialog.showModal(), onclose: () => state.modal === modal && closeModal() },
      h("h2", null, title),
      body(),
      iconButton("close", "Close", dismiss));
  state.modal = modal;
  drawNow();
  return () => state.modal === modal;
}

// Closes the dialog element itself, so that the browser restores the focus.
export const dismiss = () => document.querySelector("dialog")?.close();

function confirm(title, text, verb, act) {
  openModal(title, () =>
    h("form", { onsubmit: submitted(() => (dismiss(), act())) },
      text.map((line) => line && h("p", null, line)),
      h("footer", null,
        h("button", { type: "button", onclick: dismiss }, "Cancel"),
        h("button", { class: "main", autofocus: true }, verb))));
}

// A form that stays open, with all that was typed, until the server has taken it.
export function form(title, key, path, fields, body, done) {
  let problem = null;
  const submit = submitted(async (values) => {
    problem = null;
    const result = await change(path, body(values), (failure) => (isOpen() ? (problem = failure) : complain(failure)));
    if (!result) return;
    state.drafts.delete(key);
    if (isOpen()) dismiss();
    done(result);
  });
  const isOpen = openModal(title, () =>
    h("form", { onsubmit: submit }, fields(state.busy.has(path), problem && h("div", { role: "alert" }, trouble(problem)))));
}

export function newTask() {
  const field = (label, control) => h("label", null, label, control);
  const check = (key, label) => h("label", { class: "check" }, h("input", { type: "checkbox", name: key }), label);
  function fields(busy, problem) {
    const { data } = load("choices");
    return [
      draft("new", { rows: 6, autofocus: true, "aria-label": "Prompt", placeholder: "What should the agent do?" }),
      h("div", { class: "fields" },
        field("Agent", h("select", { name: "agent" },
          h("option", { value: "" }, data?.agent ?? "Default"),
          data?.agents.filter((agent) => agent !== data.agent).map((agent) => h("option", { value: agent }, agent)))),
        field("Base", h("input", { name: "base", placeholder: data?.base, autocapitalize: "off" }))),
      h("details", null,
        h("summary", null, "More options"),
        h("div", { class: "fields" },
          field("Title", h("input", { name: "title", placeholder: "The prompt's first line" })),
          field("Model", h("input", { name: "model", placeholder: "The agent's own", autocapitalize: "off" })),
          check("read_only", "Only read"),
          check("yolo", "Act without asking")),
        field("Acceptance criteria, one a line", h("textarea", { name: "accept", rows: 2 }))),
      problem,
      h("footer", null,
        h("button", { name: "queue", value: "yes", disabled: busy }, "Add to queue"),
        h("button", { class: "main", disabled: busy }, busy ? "Starting…" : "Start")),
    ];
  }
  const body = (values) => ({
    prompt: values.text,
    title: values.title,
    agent: values.agent || null,
    base: values.base.trim() || null,
    model: values.model || null,
    accept: values.accept.split("\n"),
    yolo: "yolo" in values,
    read_only: "read_only" in values,
    start: !values.queue,
  });
  form("New task", "new", "tasks", fields, body, (task) =>
    tell([h("a", { href: `#/task/${task.id}` }, `Task ${task.id}`), task.state === "todo" ? " is queued." : " has started."]));
}

export const tellReceipt = ({ task, state: fate, why }) =>
  tell(fate === "delivered" ? `Delivered to task ${task}.` : `${sentence(fate)} for task ${task}${why ? `: ${why}` : ""}.`);

export async function command(card, verb, body) {
  const done = await change(`tasks/${card.id}/${verb}`, body);
  const news = { discard: "is discarded", compact: "compacts at the first safe point", review: done?.review?.standing }[verb] ?? (verb === "sync" && done?.result);
  if (done && news) tell(`Task ${card.id}: ${news}.`);
}

export function discard(card) {
  const text = [h("strong", null, name(card)), "Its agent is stopped and its work is saved. Undo brings it back."];
  confirm("Discard this task?", text, "Discard", () => command(card, "discard"));
}

const isImport = (operation) => operation.action === "import";

export const undoable = (id) =>
  mayChange() && state.board.undoable.find((operation) => (id ? operation.task === id && !isImport(operation) : operation.id === state.board.default_undo));

export const undoLabel = (operation) => (isImport(operation) ? "Undo import" : `Undo ${operation.action} of ${operation.task}`);

export function undo(operation) {
  const card = state.cards.get(operation.task);
  const effects = { drop: `The change to ${operation.subject} will return to its work.`, import: "They are taken off the board." };
  const subject = isImport(operation) ? operation.subject : card ? name(card) : `Task ${operation.task}`;
  const text = [h("strong", null, subject), effects[operation.action] ?? "Its worktree comes back as it was."];
  confirm(`Undo the ${operation.action}?`, text, "Undo", async () => {
    const done = await change("undo", { operation: operation.id });
    if (done) tell(`${isImport(operation) ? "Undid" : `Task ${done.id}: undid`} the ${operation.action}; ${done.result}.`);
  });
}
