// Rewords the server's hints, which name commands and flags, for a page that has buttons.

const BUTTONS = {
  start: "Start", resume: "Resume", stop: "Stop", interrupt: "Interrupt", merge: "Merge", discard: "Discard",
  undo: "Undo", sync: "Sync", "send-back": "Send back", compact: "Compact", send: "Send", review: "Ask the reviewers",
};
const TABS = { peek: "Terminal", attach: "Terminal", diff: "Diff", log: "Log", messages: "Messages" };
const FLAGS = {
  "--anyway": "Merge anyway", "--override": "Merge anyway", "--include": "Take in", "--exclude": "Leave out",
  "--base": "Base", "--branch": "Branch", "--model": "Model", "--title": "Title", "--after": "After",
};

function reworded(code) {
  const [, command] = /^mux (?:-C .+ )?([a-z-]+)(?: (?:.+:)?\d+'?)?$/.exec(code) ?? [];
  const label = BUTTONS[command] ?? FLAGS[code.split(" ")[0]];
  return label ? `“${label}”` : TABS[command] ? `the ${TABS[command]} tab` : `\`${code}\``;
}

// A flag with no button is of no use here, so its clause is left out. A whole command can still be run.
export const forPage = (hint) =>
  hint
    .replace(/`([^`]+)`/g, (_, code) => reworded(code))
    .replace(/(?:; |, (?:and|or) )[^.;,`]*`--[^`]+`[^.;]*/g, "")
    .replace(/(^|\. )[^.`]*`--[^`]+`[^.]*\.\s*/g, "$1")
    .replace(/(^|\. )the (?=\w+ tab)/g, "$1The ")
    .trim();
