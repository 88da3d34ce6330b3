// The form for a new task.

import { form, tell } from "./actions.js";
import { h } from "./dom.js";
import { drafts, kept } from "./drafts.js";
import { draft, repositoryChoice } from "./parts.js";
import { load } from "./server.js";
import { idOf, refOf, selectedRepository, state, within, withRef } from "./store.js";

// The first choice leaves the sandbox to the repository's setting.
function permissions(isSandboxed) {
  const [asks, sandbox] = ["Asks as usual", "Acts in a sandbox"];
  const usual = isSandboxed ? { "": sandbox, asks } : { "": asks, sandbox };
  return Object.entries({ ...usual, yolo: "Acts without asking", read_only: "Only reads" });
}
const MORE = ["title", "model", "branch", "after", "accept"];

const field = (label, control) => h("label", null, label, control);
const input = (name, placeholder) => h("input", { name, placeholder, autocapitalize: "off", ...kept(`new/${name}`) });

function select(name, options) {
  const { value, oninput } = kept(`new/${name}`);
  return h("select", { name, oninput }, options.map(([key, label]) => h("option", { key, value: key, selected: key === value }, label)));
}

function taskIds(text) {
  const words = text.split(/[\s,#]+/).filter(Boolean);
  if (!words.every((word) => /^\d{1,15}$/.test(word))) throw { error: "After takes task ids", hint: "For example: 3 5" };
  return words.map(Number);
}

// With this key, the server knows a request that is sent again after its reply was lost.
function requestKey() {
  if (!drafts.get("new/key")) drafts.set("new/key", crypto.getRandomValues(new Uint32Array(4)).join("-"));
  return drafts.get("new/key");
}

function body(values) {
  // A task that is done has nothing to wait for.
  const after = taskIds(values.after).filter((id) => values.later || state.cards.get(refOf(selectedRepository(), id))?.state !== "done");
  return {
    prompt: values.text,
    title: values.title,
    agent: values.agent || null,
    base: values.base.trim() || null,
    branch: values.branch.trim() || null,
    model: values.model.trim() || null,
    accept: values.accept.split("\n"),
    sandbox: { sandbox: true, asks: false }[values.permissions] ?? null,
    yolo: values.permissions === "yolo",
    read_only: values.permissions === "read_only",
    after,
    start: !values.later && !after.length,
    key: requestKey(),
  };
}

export function newTask() {
  const hasMore = MORE.some((name) => drafts.get(`new/${name}`));
  function fields(busy, problem) {
    const { data } = load(within(selectedRepository(), "choices"));
    const others = (data?.agents ?? [drafts.get("new/agent")]).filter((agent) => agent && agent !== data?.agent);
    return [
      draft("new", { rows: 6, autofocus: true, "aria-label": "Prompt", placeholder: "What should the agent do?" }),
      h("div", { class: "fields" },
        state.session.covers_all && field("Repository", repositoryChoice()),
        field("Agent", select("agent", [["", data?.agent ?? "Default"], ...others.map((agent) => [agent, agent])])),
        field("Permissions", select("permissions", permissions(data?.sandbox))),
        field("Base", input("base", data?.base))),
      h("details", { open: hasMore },
        h("summary", null, "More options"),
        h("div", { class: "fields" },
          field("Title", input("title", "The prompt's first line")),
          field("Model", input("model", "The agent's own")),
          field("Branch", input("branch", "Named after the title")),
          field("After", input("after", "Task ids"))),
        field("Acceptance criteria, one a line", h("textarea", { name: "accept", rows: 2, ...kept("new/accept") }))),
      problem,
      // Enter in a field presses the first button, so that is Start.
      h("footer", { class: "reversed" },
        h("button", { class: "main", disabled: busy }, busy ? "Starting…" : "Start"),
        h("button", { name: "later", value: "yes", disabled: busy }, "Add to To do")),
    ];
  }
  const fate = (task) => (task.state !== "todo" ? " has started." : task.blocked ? ` ${task.blocked}. It waits in To do.` : " is in To do.");
  form("New task", "new", () => within(selectedRepository(), "tasks"), fields, body, (task) => tell([h("a", { href: `#/task/${withRef(task).ref}` }, `Task ${idOf(withRef(task).ref)}`), fate(task)]));
}
