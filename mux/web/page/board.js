// The board and the inbox.

import { isUndoing, undo, undoable, undoLabel } from "./actions.js";
import { h, memo } from "./dom.js";
import { age, count, empty, filter, heading, matches, meter, name, pill, quoted, sentence, size } from "./parts.js";
import { state } from "./store.js";

const EMPTY_TEXTS = { "To do": "Nothing waits to start", Doing: "No agent is at work", Review: "Nothing to review", Done: "Nothing has landed yet" };
const NEEDS = { answer: "Questions and dialogs", escalation: "Escalations", failure: "Conflicts and failed checks", message: "Unread messages", review: "Ready to review" };

export const cardsOf = (column) => column.tasks.map((id) => state.cards.get(id)).filter(matches);

export function linkTo(card) {
  const need = state.board.inbox.find((entry) => entry.ref === card.ref)?.need;
  const writes = card.status !== "waiting" && (need === "message" || card.question || card.paused_with.length);
  return `#/task/${card.ref}${writes ? "/messages" : need === "review" || card.merge_commit || card.evidence?.old_tests_pass === false ? "/diff" : ""}`;
}

function tags(card) {
  const words = [card.parent && `part of ${card.parent}`, card.children.length > 0 && count(card.children.length, "subtask"), card.member ?? card.role, card.dev?.url];
  return [...words, ...card.labels].map((word) => word && h("span", { class: "tag" }, word));
}

const notes = memo((card) => [
  card.remark && h("span", { class: "remark" }, quoted(card.remark)),
  h("span", { class: "tags" }, tags(card)),
]);

const tile = (card) =>
  h("a", { key: card.ref, id: `card-${card.ref}`, class: `card ${card.state} is-${card.look.tone}`, href: linkTo(card), "data-stop": true },
    h("span", { class: "head" }, h("span", { class: "title" }, name(card)), h("span", { class: "end" }, age(card.since))),
    notes(card),
    h("span", { class: "facts" },
      pill(card.look),
      card.state !== "review" && meter(card.context),
      card.changes?.files > 0 && size(card.changes),
      h("span", { class: "end" }, card.agent)));

export function board() {
  if (!state.cards.size) return empty("No tasks yet", "“New task” gives an agent a worktree and a prompt.");
  const last = undoable();
  const columns = state.board.columns.map((column, place) => {
    const cards = cardsOf(column);
    return h("section", { class: `column at-${place} ${cards.length ? "" : "vacant"}`, "aria-label": column.name },
      h("h2", null, column.name, h("span", { class: "count" }, cards.length)),
      cards.map(tile),
      !cards.length && h("p", null, state.filter ? "No match" : EMPTY_TEXTS[column.name]));
  });
  return [
    heading("Board", last && h("button", { onclick: () => undo(last), disabled: isUndoing(last) }, undoLabel(last)), filter()),
    h("div", { class: "board" }, columns),
  ];
}

export function inbox() {
  const entries = state.board.inbox.filter((entry) => state.cards.has(entry.ref));
  if (!entries.length) return empty("Nothing needs you", "Questions, failures and finished work come here, most urgent first.");
  function row(entry) {
    const card = state.cards.get(entry.ref);
    return h("a", { key: entry.ref, id: `entry-${entry.ref}`, class: `card entry is-${card.look.tone}`, href: linkTo(card), "data-stop": true },
      h("span", { class: "title" }, name(entry)),
      h("span", { class: "remark" }, quoted(entry.why)),
      h("span", { class: "facts" }, pill(card.look), h("span", { class: "end" }, age(entry.since))));
  }
  const groups = [...new Set(entries.map((entry) => entry.need))].map((need) => {
    const group = entries.filter((entry) => entry.need === need);
    return h("section", { key: need, class: "column" },
      h("h2", null, NEEDS[need] ?? sentence(need), h("span", { class: "count" }, group.length)),
      group.map(row));
  });
  return h("div", { class: "narrow" }, heading("Inbox"), groups);
}
