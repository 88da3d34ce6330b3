// The merge step: the message, the files, what is left out and the blockers, before anything lands.

import { change, complain, dismiss, openModal, tell } from "./actions.js";
import { lastRead, leaveDiff } from "./diff.js";
import { h } from "./dom.js";
import { drafts } from "./drafts.js";
import { draft, name, quoted, sentence, submitted, trouble } from "./parts.js";
import { post } from "./server.js";
import { drawNow, idOf, redraw, state, subject } from "./store.js";

const PATHS_SHOWN = 500;

// Includes or excludes the path, or reverts an earlier choice for it.
function toggled({ include, exclude }, { path, lands }) {
  const others = (paths) => paths.filter((other) => !`${other}/`.startsWith(path.replace(/\/?$/, "/")));
  const undone = { include: others(include), exclude: others(exclude) };
  if (undone.include.length + undone.exclude.length < include.length + exclude.length) return undone;
  return lands ? { include, exclude: [...exclude, path] } : { include: [...include, path], exclude };
}

const pathRow = (row, toggle, waits) =>
  h("li", { key: row.name },
    h("span", { class: `status ${{ A: "success", D: "error" }[row.status] ?? "warning"}` }, row.status),
    h("span", null,
      h("bdi", { class: `place ${row.lands ? "" : "out"}` }, row.name),
      row.note && h("small", { class: row.lands ? "muted" : "warning" }, row.lands ? row.note : `left out: ${row.note}`),
      row.flagged && row.lands && h("small", { class: "error" }, "blocks the merge")),
    row.path !== null &&
      h("button", { type: "button", class: "plain", "aria-disabled": String(waits), "aria-label": `${row.lands ? "Leave out" : "Take in"} ${row.name}`, onclick: () => waits || toggle(row) },
        row.lands ? "Leave out" : "Take in"));

export function merge(card) {
  const [key, path, where] = [`merge ${card.ref}`, `tasks/${card.ref}/merge`, subject()];
  let [shown, problem, choices] = [null, null, { include: [], exclude: [], strategy: "squash" }];
  let [isReading, isTyping] = [true, false];

  async function read(wanted = choices) {
    isReading = true;
    redraw();
    try {
      shown = await post(`${path}/preview`, { ...wanted, read: lastRead(card) });
      choices = wanted;
    } catch (failure) {
      problem ??= failure;
    }
    isReading = false;
    drawNow();
  }

  const focus = (selector) => isOpen() && (document.querySelector(`dialog ${selector}`) ?? document.querySelector("dialog")).focus();
  const waits = () => isReading || state.busy.has(path);

  async function land(anyway) {
    if (!shown || waits() || (shown.doubts.length > 0 && !anyway)) return;
    const text = document.querySelector("dialog textarea")?.value;
    const message = text === undefined || text.trim() === shown.message.trim() ? null : text;
    const passed = { anyway: anyway && shown.merge_blockers.length > 0, override: anyway && shown.unapproved };
    problem = null;
    const done = await change(path, { ...choices, ...passed, message, preview: shown.mark }, (failure) => (problem = failure));
    if (done) {
      drafts.delete(key);
      if (isOpen()) dismiss();
      tell(`Task ${idOf(card.ref)}: ${done.result}.`, where);
      return;
    }
    await read();
    if (isOpen()) focus(shown.refusal ? "textarea" : "[role=alert]");
    else complain(problem, where, shown.refusal && h("button", { onclick: () => merge(card) }, "Edit the message"));
  }

  function choose(changes) {
    problem = null;
    return read({ ...choices, ...changes });
  }

  const toggle = (row) => choose(toggled(choices, row));

  function readAgain() {
    leaveDiff();
    dismiss();
  }

  function how() {
    const ways = Object.entries(shown.strategies);
    if (ways.length === 1) return h("p", null, `${ways[0][1]}.`);
    const onchange = ({ target }) => choose({ strategy: target.value }).then(() => (target.value = choices.strategy));
    return h("select", { "aria-label": "Strategy", onchange },
      ways.map(([value, text]) => h("option", { value }, text)));
  }

  function buttons() {
    const verb = shown.route === "pull request" ? "Push" : "Merge";
    const props = { disabled: waits() };
    const label = (text) => (state.busy.has(path) ? "Landing…" : text);
    return h("footer", null,
      h("button", { type: "button", onclick: dismiss }, state.busy.has(path) ? "Hide" : "Cancel"),
      shown.doubts.length > 0
        ? h("button", { key: "anyway", type: "button", class: "risky", onclick: () => land(true), ...props }, label(`${verb} anyway`))
        : h("button", { key: "land", class: "main", autofocus: true, ...props }, label(verb)));
  }

  function body() {
    const said = problem ?? shown?.refusal;
    const alert = said && h("div", { role: "alert", tabindex: -1 }, trouble(said));
    // Letters typed before the preview loads are stray text, so the Enter after them must not merge.
    const onkeydown = (event) => (isTyping ||= event.key.length === 1);
    if (!shown) return alert || h("p", { class: "muted", tabindex: -1, autofocus: true, onkeydown }, "Reading the work…");
    const left = shown.paths.length - PATHS_SHOWN;
    return h("form", { class: "merge", onsubmit: submitted(() => land(false)) },
      h("strong", null, name(card)),
      alert,
      shown.doubts.length > 0 &&
        h("div", { class: "trouble warning" },
          shown.doubts.map((text) => h("span", null, quoted(text))),
          shown.has_changed && h("a", { href: `#/task/${card.ref}/diff`, onclick: readAgain }, "Read the new diff")),
      shown.message !== null &&
        h("label", null, "Commit message", draft(key, { key: shown.message, rows: 3, required: true }, shown.refused_message ?? shown.message)),
      shown.summariser && h("p", { class: "secondary" }, `Unless you edit it, ${shown.summariser} writes another message.`),
      how(),
      h("p", { class: shown.check ? "muted" : "warning" }, quoted(sentence(shown.checking)), "."),
      h("h3", null, shown.size, shown.left_out.length > 0 && ` · ${shown.left_out.length} left out`),
      h("ul", { class: "paths" }, shown.paths.slice(0, PATHS_SHOWN).map((row) => pathRow(row, toggle, waits())), left > 0 && h("li", { class: "muted" }, `and ${left} more`)),
      buttons());
  }

  const isOpen = openModal("Merge this task?", body);
  read().then(() => focus(shown?.refusal ? "textarea" : isTyping ? "[role=alert]" : ".main"));
}
