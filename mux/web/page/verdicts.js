// A task's check result, predicted conflicts and reviews.

import { change, command, tell } from "./actions.js";
import { h } from "./dom.js";
import { count, panel, pill, quoted, sentence } from "./parts.js";
import { load } from "./server.js";
import { beside, idOf, mayChange, state, within } from "./store.js";

const CHECKS = {
  passed: { glyph: "✓", word: "passed", tone: "success" },
  flaky: { glyph: "✓", word: "passed on a second try", tone: "warning" },
  failed: { glyph: "✗", word: "failed", tone: "error" },
  "red base": { glyph: "?", word: "already fails on the base", tone: "warning" },
};
const VOTES = {
  approve: { glyph: "✓", word: "approves", tone: "success" },
  request_changes: { glyph: "✗", word: "requests changes", tone: "error" },
  failed: { glyph: "?", word: "failed", tone: "muted" },
};
const NOT_VOTED = { word: "has not voted", tone: "muted" };
const SEVERITIES = { critical: "error", major: "warning", minor: "muted" };

const row = (label, look) => h("div", { class: "row" }, h("span", null, label), pill(look));

export const finding = (found, withPlace, ...more) =>
  h("div", { class: `finding ${found.state === "dismissed" ? "muted" : SEVERITIES[found.severity]}` },
    h("b", null, `F${found.number} ${found.severity} ${found.kind}`),
    h("span", { class: "muted" }, ` · ${found.reviewers.join(", ")}`, found.state !== "open" && ` · ${found.state}`),
    withPlace && found.file && h("span", { class: "place" }, found.file, found.line && `:${found.line}`),
    [...new Set(found.messages)].map((message) => h("p", null, quoted(message))),
    found.disputes.map((reason) => h("p", null, `The coder disputes it: ${reason}`)),
    more);

// The findings to show in the diff. None once the work has changed, since their line numbers are stale.
export const findingsInDiff = ({ review }) => (review?.current ? review.findings.filter((found) => found.state !== "dismissed") : []);

function reviewed(card, review) {
  const isOpen = mayChange() && card.can.includes("send");
  const voteOf = (reviewer) => review.votes.find((vote) => vote.reviewer === reviewer);
  function dismissal({ number, state: standing }) {
    const undo = standing === "dismissed";
    const onclick = () => change(`tasks/${card.ref}/findings/dismiss`, { finding: number, undo });
    return isOpen && h("button", { class: "plain", onclick }, `${undo ? "Reopen" : "Dismiss"} F${number}`);
  }
  return [
    h("h3", null, sentence(review.standing), card.worktree && !review.current && " (of earlier work)", review.rounds > 0 && `, after ${count(review.rounds, "round")}`),
    review.stop && h("p", { class: "warning" }, sentence(review.stop)),
    review.overridden_by && h("p", { class: "warning" }, `The gate was overridden by ${review.overridden_by}.`),
    review.reviewers.map((reviewer) => [
      row(reviewer, VOTES[voteOf(reviewer)?.verdict] ?? NOT_VOTED),
      voteOf(reviewer)?.reason && h("p", { class: "muted" }, quoted(voteOf(reviewer).reason)),
    ]),
    review.findings.map((found) => finding(found, true, dismissal(found))),
    review.reply && [h("h3", null, "The coder's answer"), h("p", { class: "prose" }, review.reply)],
  ];
}

function reviewVerbs(card, task) {
  if (!mayChange() || !card.can.includes("send") || !task.changes.files || !load(within(card.repo, "choices")).data?.reviewers.length) return null;
  const [asking, sending] = [`tasks/${card.ref}/review`, `tasks/${card.ref}/findings/send`];
  const { review } = task;
  const isComplete = review?.current && review.ended && review.votes.filter((vote) => vote.verdict !== "failed").length === review.reviewers.length;
  const open = review?.ended ? findingsInDiff(task).length : 0;
  const send = () => change(sending).then((done) => done && tell(`Sent ${count(done.sent, "finding")} to task ${idOf(card.ref)}.`));
  return h("div", { class: "verbs" },
    open > 0 && h("button", { onclick: send, disabled: state.busy.has(sending) }, `Send ${count(open, "finding")}`),
    h("button", { onclick: () => command(card, "review", { cache: !isComplete }), disabled: state.busy.has(asking) },
      state.busy.has(asking) ? "Voting…" : isComplete ? "Ask them again" : "Ask the reviewers"));
}

export function verdicts(card, task) {
  if (!task.changes) return null;
  const { check, conflicts, review, pull } = task;
  const clash = ({ tasks, files }) => {
    const other = tasks.find((id) => id !== task.id);
    return h("p", { class: "error" }, "✗ Conflicts with ", other ? h("a", { href: `#/task/${beside(task, other)}` }, `task ${other}`) : task.base, ` in ${files.join(", ")}`);
  };
  return panel("Verdicts",
    row("Check", CHECKS[check?.verdict] ?? { word: "not run", tone: "muted" }),
    task.evidence && h("p", { class: "muted" }, sentence(task.evidence.text)),
    conflicts.map(clash),
    pull && row(`Pull request ${pull.number}`, { word: [pull.state, pull.ci && `CI ${pull.ci}`, pull.review].filter(Boolean).join(", "), tone: "primary" }),
    review && reviewed(card, review),
    reviewVerbs(card, task));
}
