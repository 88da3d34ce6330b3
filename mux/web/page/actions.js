// Actions that change state, with their forms, confirmations and outcomes.

import { h } from "./dom.js";
import { drafts } from "./drafts.js";
import { iconButton, name, quoted, sentence, submitted, trouble } from "./parts.js";
import { post } from "./server.js";
import { beside, drawNow, idOf, mayChange, redraw, set, state, subject, within } from "./store.js";

const NEWS_STAYS = 7000;

// An outcome stands at the top of the view in which its action was taken, and in no other.
function report(body, where, stays) {
  const close = () => state.outcomes.get(where) === made && (state.outcomes.delete(where), redraw());
  const made = h("div", { class: "outcome", key: Math.random() }, body, iconButton("close", "Dismiss", close));
  state.outcomes.set(where, made);
  redraw();
  if (stays) setTimeout(close, stays);
}

export const tell = (text, where = subject()) => report(h("p", null, text), where, NEWS_STAYS);
export const complain = (problem, where = subject(), ...more) => report(trouble(problem, "error", more), where);

// Returns the answer, or null once the failure has been shown. A second click meanwhile does nothing.
export async function change(path, body, failed) {
  if (state.busy.has(path)) return null;
  const where = subject();
  state.busy.add(path);
  state.outcomes.delete(where);
  redraw();
  try {
    return await post(path, body);
  } catch (problem) {
    failed ? failed(problem) : complain(problem, where);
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
  const pathNow = typeof path === "function" ? path : () => path;
  let problem = null;
  const submit = submitted(async (values) => {
    const where = subject();
    const failed = (failure) => (isOpen() ? ((problem = failure), redraw()) : complain(failure, where));
    problem = null;
    const result = await Promise.resolve(values).then(body).then((given) => change(pathNow(), given, failed), failed);
    if (!result) return;
    drafts.delete(key);
    if (isOpen()) dismiss();
    done(result);
  });
  const isOpen = openModal(title, () =>
    h("form", { onsubmit: submit }, fields(state.busy.has(pathNow()), problem && h("div", { role: "alert" }, trouble(problem)))));
}

export const tellReceipt = ({ task, state: fate, why }, where) =>
  tell(fate === "delivered" ? `Delivered to task ${task}.` : `${sentence(fate)} for task ${task}${why ? `: ${why}` : ""}.`, where);

export async function command(card, verb, body) {
  const where = subject();
  const done = await change(`tasks/${card.ref}/${verb}`, body);
  const said = { discard: "is discarded", compact: "compacts at the first safe point", interrupt: "its turn has ended", review: done?.review?.standing };
  const news = said[verb] ?? (["sync", "send-back"].includes(verb) && done?.result);
  if (done && news) tell(`Task ${idOf(card.ref)}: ${news}.`, where);
}

const openBelow = (card) => (card?.open_children ?? []).flatMap((child) => [child, ...openBelow(state.cards.get(beside(card, child)))]);

export function discard(card) {
  const below = openBelow(card);
  const text = [
    h("strong", null, name(card)),
    below.length > 0 && `Its ${below.length > 1 ? "subtasks" : "subtask"} ${below.join(", ")} will be discarded too.`,
    "Its agent is stopped and its work is saved. Undo brings it back.",
  ];
  confirm("Discard this task?", text, "Discard", () => command(card, "discard"));
}

const isImport = (operation) => operation.action === "import";

const taskOf = (operation) => beside(operation, operation.task);
const isDefault = ({ id, repo }) => id === state.board.default_undo && repo === state.board.default_undo_repo;

export const undoable = (card) =>
  mayChange() && state.board.undoable.find((operation) => (card ? taskOf(operation) === card.ref && !isImport(operation) : isDefault(operation)));

export const isUndoing = (operation) => state.busy.has(within(operation.repo, "undo"));
export const undoLabel = (operation) => (isImport(operation) ? "Undo import" : `Undo ${operation.action} of ${idOf(taskOf(operation))}`);

export function undo(operation) {
  const card = state.cards.get(taskOf(operation));
  const what = isImport(operation) ? operation.subject : card ? name(card) : `Task ${idOf(taskOf(operation))}`;
  confirm(`Undo the ${operation.action}?`, [h("strong", null, what), quoted(operation.effect)], "Undo", async () => {
    const where = subject();
    const done = await change(within(operation.repo, "undo"), { operation: operation.id });
    if (done) tell(`${isImport(operation) ? "Undid" : `Task ${idOf(taskOf(operation))}: undid`} the ${operation.action}; ${done.result}.`, where);
  });
}
