// A task's diff, with the user's comments and the reviewers' findings at their lines.

import { change, complain, form, tellReceipt } from "./actions.js";
import { h } from "./dom.js";
import { drafts } from "./drafts.js";
import { count, draft, empty, pending, sentence, size, trouble } from "./parts.js";
import { get, load, post } from "./server.js";
import { beside, mayChange, redraw, state, subject } from "./store.js";
import { finding } from "./verdicts.js";

const [USUAL_CONTEXT, MORE_CONTEXT] = [3, 20];
const KINDS = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk", " ": "same" };

// The diff being viewed. It is never replaced while being read: a button offers the newer one.
let viewing = null;
let edits = 0;
// For each worktree, the commit whose diff was last shown. Kept after the diff is closed.
const lastShown = new Map();

const commentsOf = (card, read) => load(`tasks/${card.ref}/comments?old=${read.from}&new=${read.to}`, `${edits} ${state.logged.get(card.ref)}`).data ?? [];
export const lastRead = (card) => lastShown.get(`${card.ref} ${card.worktree}`);
export const leaveDiff = () => (viewing = null);

function loadDiff(card) {
  const own = (viewing = { id: card.ref, worktree: card.worktree, snapshot: card.snapshot, drawn: new Map() });
  get(`tasks/${card.ref}/files`)
    .then((read) => (own.read = read), (problem) => (own.problem = problem))
    .finally(redraw);
}

// Marks the diff as read, on the server too, so that a reload or another device knows.
function noteRead(card, { to }) {
  if (!card.worktree || lastRead(card) === to || document.hidden) return;
  lastShown.set(`${card.ref} ${card.worktree}`, to);
  if (mayChange()) post(`tasks/${card.ref}/files/read`, { to }).catch(() => {}); // This tab still knows.
}

// A box of notes. They are not capitalised, since they may begin with a path.
const notes = (tone, title, texts) =>
  texts.length > 0 && h("div", { class: `trouble ${tone}` }, title && h("strong", null, title), texts.map((text) => h("span", null, text)));

async function unfold(card, file, context) {
  try {
    const { files } = await get(`tasks/${card.ref}/files?file=${file.digest}&context=${context}`);
    const lines = files.find((other) => other.digest === file.digest)?.lines;
    if (lines) Object.assign(file, { isWhole: lines.length === file.lines?.length, lines, context });
    else complain({ error: "that file has changed", hint: "Load the new diff." });
  } catch (problem) {
    complain(problem);
  }
  redraw();
}

// The key holds the line's text and not its number, so that a draft is found again after the file shifts.
const draftKey = (card, { path, removed, quote = "" }) => `comment ${card.ref} ${JSON.stringify({ path, removed, quote })}`;

function write(card, place, old, key = old ? `edit ${beside(card, old.id)}` : draftKey(card, place)) {
  const fields = (busy, problem) => [
    h("p", { class: "place" }, place.path, place.line > 0 && `:${place.line}`),
    place.quote && h("pre", null, place.quote),
    draft(key, { rows: 4, autofocus: true, required: true, "aria-label": "Comment" }, old?.text),
    problem,
    h("footer", null, h("span", null, "It is kept until you send the comments."), h("button", { class: "main", disabled: busy }, "Keep")),
  ];
  const { path, line, removed, digest } = place;
  const sides = { old: viewing.read.from, new: viewing.read.to };
  const body = ({ text }) => (old ? { text, comment: old.id } : { text, path, line, removed, digest, ...sides });
  form("Comment", key, `tasks/${card.ref}/comments${old ? "/edit" : ""}`, fields, body, () => (edits++, redraw()));
}

// A comment whose form was closed before it was kept. It goes on at its line, or else on the file.
function unfinished(card, files, key) {
  const { path, removed, quote } = JSON.parse(key.slice(key.indexOf("{")));
  const file = files.find((other) => other.path === path);
  const lines = (file?.lines ?? []).filter(([, old, now, text]) => text === quote && (now || old) && !now === removed);
  const [, old = 0, now = 0] = lines.length === 1 ? lines[0] : [];
  const place = { path, quote, digest: file?.digest, line: now || old, removed: removed && old > 0 };
  return drafts.get(key)?.trim() &&
    h("div", { key, class: "comment" },
      h("p", null, h("span", { class: "place" }, `Not kept yet, on ${path}: `), drafts.get(key)),
      file && h("button", { class: "plain", onclick: () => write(card, place, null, key) }, "Go on"),
      h("button", { class: "plain", onclick: () => (drafts.delete(key), redraw()) }, "Delete"));
}

function remark(card, comment, withPlace) {
  const remove = () => change(`tasks/${card.ref}/comments/edit`, { comment: comment.id, text: "" }).then(() => (edits++, redraw()));
  return h("div", { class: "comment" },
    h("p", null, withPlace && h("span", { class: "place" }, comment.path, comment.outdated ? `, outdated: ${comment.quote}` : comment.line > 0 && `:${comment.line}`, " "), comment.text),
    mayChange() && [
      h("button", { class: "plain", onclick: () => write(card, comment, comment) }, "Edit"),
      h("button", { class: "plain", onclick: remove }, "Delete"),
    ]);
}

const isAt = (comment, [sign, old, now]) => !comment.outdated && comment.line > 0 && comment.removed === (sign === "-") && comment.line === (now || old);

// Highlights may overlap. Their offsets count code points, not the UTF-16 units of a string.
function coloured(text, highlights) {
  const characters = [...text];
  const cuts = [...new Set([0, ...highlights.flatMap(([start, end]) => [start, end]), characters.length])].sort((a, b) => a - b);
  return cuts.slice(1).map((to, index) => {
    const kinds = highlights.filter(([start, end]) => start < to && to <= end).map(([, , kind]) => `code-${kind}`);
    const part = characters.slice(cuts[index], to).join("");
    return kinds.length ? h("span", { class: kinds.join(" ") }, part) : part;
  });
}

function fileView(card, file, comments, findings) {
  const open = mayChange() && card.can.includes("send");
  const place = { path: file.path, digest: file.digest, line: 0, removed: false };
  const lines = file.lines ?? [];
  const rows = lines.map((line) => {
    const [sign, old, now, text, highlights] = line;
    const comment = () => write(card, { ...place, line: now || old, removed: !now, quote: text });
    const numbers = [h("span", null, old || ""), h("span", null, now || "")];
    return [
      h("div", { class: `line ${KINDS[sign]}${file.doubted.some((at) => at[0] === old && at[1] === now) ? " doubted" : ""}` },
        open && (now || old) > 0
          ? h("button", { class: "numbers", tabindex: -1, "data-stop": true, "aria-label": `Comment on ${now ? "" : "removed "}line ${now || old}`, onclick: comment }, numbers)
          : h("span", { class: "numbers" }, numbers),
        h("span", { class: "sign" }, "+-".includes(sign) && sign),
        h("code", null, coloured(text, highlights))),
      findings.filter((found) => now > 0 && found.line === now).map((found) => finding(found)),
      comments.filter((other) => isAt(other, line)).map((other) => remark(card, other)),
    ];
  });
  return h("details", { key: file.digest, class: "file", open: true },
    h("summary", null, h("bdi", { class: "path" }, file.name), file.warnings.map((text) => h("span", { class: "tag warning" }, text)), file.remarks.map((text) => h("span", { class: "tag" }, text)), size(file)),
    findings.filter((found) => !lines.some(([, , now]) => now > 0 && found.line === now)).map((found) => finding(found, true)),
    comments.filter((other) => !lines.some((line) => isAt(other, line))).map((other) => remark(card, other, true)),
    rows,
    h("footer", null,
      !file.lines && h("button", { onclick: () => unfold(card, file, USUAL_CONTEXT) }, `Show ${count(file.added + file.removed, "changed line")}`),
      lines.some(([sign]) => sign === " ") && !file.isWhole &&
        h("button", { class: "plain", onclick: () => unfold(card, file, (file.context ?? USUAL_CONTEXT) + MORE_CONTEXT) }, "More context"),
      open && h("button", { class: "plain", onclick: () => write(card, place) }, "Comment on the file")));
}

export function diff(card, findings) {
  if (["backlog", "todo"].includes(card.state) && !card.worktree) return empty("No changes", "This task has not started.");
  const isStale = viewing?.read && card.worktree && ![viewing.snapshot, viewing.read.to].includes(card.snapshot);
  if (viewing?.id !== card.ref || viewing.worktree !== card.worktree || (isStale && !viewing.read.files.length)) loadDiff(card);
  const { read, drawn } = viewing;
  const reload = h("button", { onclick: () => (loadDiff(card), redraw()) }, read ? "Load the new diff" : "Try again");
  if (!read) return viewing.problem ? trouble(viewing.problem, "muted", reload) : pending(viewing);
  noteRead(card, read);
  const comments = commentsOf(card, read);
  const path = `tasks/${card.ref}/comments/send`;
  const where = subject();
  const send = () => change(path, { comments: comments.map(({ id }) => id), now: true }).then((receipt) => (edits++, receipt && tellReceipt(receipt, where)));
  const files = read.files.map((file) => {
    const own = [comments.filter((comment) => comment.path === file.path), findings.filter((found) => found.file === file.path)];
    const version = JSON.stringify([own, file.lines?.length, file.isWhole, card.can.includes("send")]);
    if (drawn.get(file)?.version !== version) drawn.set(file, { version, view: fileView(card, file, ...own) });
    return drawn.get(file).view;
  });
  return [
    isStale && trouble({ error: "the work has changed since this diff" }, "warning", reload),
    card.evidence && h("p", { class: `evidence ${card.evidence_tone}` }, sentence(card.evidence.text)),
    notes("warning", "The merge is blocked", card.merge_blockers.filter(({ kind }) => kind !== "tests").map(({ text }) => text)),
    notes("muted", null, read.left_out),
    mayChange() && !state.modal && drafts.keysFrom(`comment ${card.ref} `).map((key) => unfinished(card, read.files, key)),
    findings.filter((found) => !read.files.some((file) => file.path === found.file)).map((found) => finding(found, true)),
    comments.filter((comment) => !read.files.some((file) => file.path === comment.path)).map((comment) => remark(card, comment, true)),
    files.length ? files : empty("No changes", "The agent has changed no file."),
    mayChange() && comments.length > 0 &&
      h("div", { class: "unsent" },
        h("button", { class: "main", onclick: send, disabled: state.busy.has(path) }, `Send ${count(comments.length, "comment")}`)),
  ];
}
