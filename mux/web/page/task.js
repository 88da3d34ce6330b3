// One task: its terminal, diff, messages and log, and beside them all that is known of it.

import { command, discard, isUndoing, undo, undoable } from "./actions.js";
import { contextChart } from "./charts.js";
import { diff } from "./diff.js";
import { h } from "./dom.js";
import { merge } from "./merge.js";
import { composer, messages } from "./messages.js";
import { brief, devServer, dollars, empty, meter, name, panel, pending, pill, sentence, size, trouble, when } from "./parts.js";
import { load } from "./server.js";
import { beside, mayChange, state, within, withRef } from "./store.js";
import { screen } from "./terminal.js";
import { findingsInDiff, verdicts } from "./verdicts.js";

const TABS = { terminal: "t", diff: "d", messages: "c", log: "g", details: null };
const SIDE_SHOWS_FROM = 1050; // As in style.css.
const LONGEST = 20_000;

const link = (task, id) => h("a", { href: `#/task/${beside(task, id)}` }, `task ${id}`);
const links = (task, ids) => ids.length > 0 && ids.map((id, index) => [index > 0 && ", ", link(task, id)]);
const prose = (text) => h("p", { class: "prose", tabindex: 0 }, text.slice(0, LONGEST), text.length > LONGEST && "…");

function verbs(card) {
  function verb(name, key, onclick, props) {
    const word = name.replace("_", "-");
    const disabled = state.busy.has(`tasks/${card.ref}/${word}`);
    return card.can.includes(name) &&
      h("button", { onclick: onclick ?? (() => command(card, word)), disabled, "aria-keyshortcuts": key, ...props }, sentence(name.replace("_", " ")));
  }
  const hasWork = card.changes?.files > 0 || card.state === "review";
  const last = undoable(card);
  return h("div", { class: "verbs" },
    verb("start", "r", null, { class: "main" }),
    hasWork && verb("merge", "m", () => merge(card), { class: card.look.word === "ready" && "main" }),
    card.offers === "send_back" && verb("send_back", "F", null, { class: "main" }),
    (card.behind > 0 || card.offers === "sync") && verb("sync", "S", null, { class: card.offers === "sync" && "main" }),
    card.dev?.running
      ? h("button", { onclick: () => command(card, "dev/stop"), "aria-keyshortcuts": "L" }, "Stop dev server")
      : card.can.includes("dev") && load(within(card.repo, "choices")).data?.dev &&
        h("button", { onclick: () => command(card, "dev"), "aria-keyshortcuts": "L" }, "Dev server"),
    verb("interrupt", "I"),
    verb("resume", "r"),
    card.context && verb("compact"),
    verb("stop", "p"),
    verb("discard", "x", () => discard(card)),
    last && h("button", { onclick: () => undo(last), disabled: isUndoing(last), "aria-keyshortcuts": "u" }, `Undo ${last.action}`));
}

function log(card) {
  const entry = load(within(card.repo, `log?task=${card.id}&n=300`), state.logged.get(card.ref));
  if (!entry.data) return pending(entry);
  const line = ({ id, at, kind, text }) => h("li", { key: id }, h("time", null, when(at)), h("span", { class: "muted" }, kind), h("span", null, text));
  return h("div", { class: "panel" }, h("ol", { class: "log" }, entry.data.toReversed().map(line)));
}

function subtasks(task) {
  const row = (id, card) => h("a", { class: "row", href: `#/task/${beside(task, id)}` }, h("span", null, card ? name(card) : `Task ${id}`), card && pill(card.look));
  return task.children.length > 0 && panel("Subtasks", task.children.map((id) => row(id, state.cards.get(beside(task, id)))));
}

function facts(task) {
  const { usage } = task;
  const rows = {
    Base: task.base,
    Branch: task.branch,
    Model: task.model,
    Role: task.role,
    Team: task.team && [task.team, task.member].filter(Boolean).join(", as "),
    "Part of": task.parent && link(task, task.parent),
    After: links(task, task.after),
    Labels: task.labels.join(", "),
    Permissions: [task.yolo && "acts without asking", task.read_only && "only reads", task.sandbox && "in the sandbox"].filter(Boolean).join(", "),
    Usage: usage && `${brief(usage.input + usage.output)} tokens${usage.cost === null ? "" : `, ${dollars(usage.cost)}`}`,
    "Merged as": task.merge_commit?.slice(0, 10),
    Added: when(task.created_at),
  };
  return panel("Details", h("dl", null, Object.entries(rows).map(([label, value]) => value && [h("dt", null, label), h("dd", null, value)])));
}

function side(card, task) {
  const said = task.result ?? task.last_message;
  return [
    verdicts(card, task),
    subtasks(task),
    contextChart(card),
    (task.prompt || task.accept.length > 0) &&
      panel("Prompt", prose(task.prompt), task.accept.length > 0 && h("ul", { class: "criteria" }, task.accept.map((text) => h("li", null, text)))),
    said && panel(task.result ? "Result" : "Last message", prose(said)),
    facts(task),
  ];
}

export function task(id, asked) {
  const entry = load(`tasks/${id}`, state.logged.get(id));
  const whole = entry.data;
  // The board holds only the latest of the closed tasks.
  const card = state.cards.get(id) ?? (whole && { ...withRef(whole), look: { word: whole.state, tone: "muted" }, can: [] });
  if (!card || (!state.cards.has(id) && entry.problem)) return pending(entry);
  if (!state.modal) state.repository = card.repo;
  const isUnstarted = ["backlog", "todo"].includes(card.state) && !card.worktree;
  const tab = Object.hasOwn(TABS, asked) ? asked : isUnstarted && innerWidth < SIDE_SHOWS_FROM ? "details" : "terminal";
  const isAsking = card.status === "waiting";
  const body = {
    terminal: () => (isUnstarted ? empty("Not started", "Its agent's terminal will show here.") : [screen(card), composer(card)]),
    diff: () => diff(card, whole ? findingsInDiff(whole) : []),
    messages: () => [messages(card), composer(card)],
    log: () => log(card),
  };
  const numbers = { diff: card.changes?.files, messages: card.unread };
  const tabs = Object.entries(TABS).map(([word, key]) =>
    h("a", { class: `to-${word}`, href: `#/task/${id}/${word}`, "aria-current": word === tab && "page", "aria-keyshortcuts": key },
      sentence(word), numbers[word] > 0 && h("span", { class: word === "diff" ? "count" : "badge" }, numbers[word])));
  const problem = !(isAsking && tab === "terminal") && (card.problem ?? (card.blocked && { error: card.blocked }));
  return [
    h("div", { class: "subject" },
      h("div", null,
        h("h1", null, name(card)),
        h("div", { class: "facts" }, pill(card.look), card.agent && h("span", null, card.agent), card.machine && h("span", null, `on ${card.machine}`), meter(card.context), card.changes?.files > 0 && size(card.changes), devServer(card), card.activity && h("span", { class: "activity" }, card.activity))),
      mayChange() && verbs(card)),
    problem && trouble(problem, card.look.tone === "error" ? "error" : "warning"),
    h("div", { class: `task on-${tab}` },
      h("nav", { class: "tabs", "aria-label": "Task" }, tabs),
      h("div", { key: tab, class: "work" }, body[tab]?.()),
      h("aside", null, whole && side(card, whole))),
  ];
}
