// What the check, the radar and the reviewers say of a task's work.

import { h } from "./dom.js";
import { panel, pill, sentence } from "./parts.js";

const CHECKS = {
  passed: { glyph: "✓", word: "passed", tone: "success" },
  flaky: { glyph: "✓", word: "passed on a second try", tone: "warning" },
  failed: { glyph: "✗", word: "failed", tone: "error" },
  "red base": { glyph: "?", word: "fails on the base too", tone: "warning" },
};
const VOTES = {
  approve: { glyph: "✓", word: "approves", tone: "success" },
  request_changes: { glyph: "✗", word: "requests changes", tone: "error" },
  failed: { glyph: "?", word: "failed", tone: "muted" },
};
const SEVERITIES = { critical: "error", major: "warning", minor: "muted" };

const row = (label, look) => h("div", { class: "row" }, h("span", null, label), pill(look));

export const finding = (found, withPlace) =>
  h("div", { class: `finding ${found.state === "dismissed" ? "muted" : SEVERITIES[found.severity]}` },
    h("b", null, `F${found.number} ${found.severity} ${found.kind}`),
    h("span", { class: "muted" }, ` · ${found.reviewers.join(", ")}`, found.state !== "open" && ` · ${found.state}`),
    withPlace && found.file && h("span", { class: "place" }, found.file, found.line && `:${found.line}`),
    [...new Set(found.messages)].map((message) => h("p", null, message)),
    found.disputes.map((reason) => h("p", null, `The coder disputes it: ${reason}`)));

// Line numbers mean nothing once the work has moved on.
export const findingsInDiff = ({ review }) => (review?.current ? review.findings.filter((found) => found.state !== "dismissed") : []);

export function verdicts(task) {
  if (!task.changes) return null;
  const { check, conflicts, review, pull } = task;
  const clash = ({ tasks, files }) => {
    const other = tasks.find((id) => id !== task.id);
    return h("p", { class: "error" }, "✗ Conflicts with ", other ? h("a", { href: `#/task/${other}` }, `task ${other}`) : task.base, ` in ${files.join(", ")}`);
  };
  return panel("Verdicts",
    row("Check", CHECKS[check?.verdict] ?? { word: "not run", tone: "muted" }),
    conflicts.map(clash),
    pull && row(`Pull request ${pull.number}`, { word: [pull.state, pull.ci && `CI ${pull.ci}`, pull.review].filter(Boolean).join(", "), tone: "primary" }),
    review && [
      h("h3", null, sentence(review.standing), !review.current && " (of earlier work)"),
      review.stop && h("p", { class: "warning" }, sentence(review.stop)),
      review.votes.map((vote) => [row(vote.reviewer, VOTES[vote.verdict]), vote.reason && h("p", { class: "muted" }, vote.reason)]),
      review.findings.map((found) => finding(found, true)),
    ]);
}
