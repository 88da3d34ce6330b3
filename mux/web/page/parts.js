// Small pieces that several views share.

import { h } from "./dom.js";
import { kept } from "./drafts.js";
import { forPage } from "./hints.js";
import { idOf, now, redraw, refOf, selectedRepository, set, state } from "./store.js";

const ICONS = {
  board: "M4 4h4v16H4zM10 4h4v10h-4zM16 4h4v13h-4z",
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  terminals: "M3 5h18v14H3zM7 10l3 2.500L7 15M13 15h4",
  timeline: "M4 6h9M8 12h12M5 18h8",
  usage: "M5 20v-7M12 20V4M19 20V9",
  bell: "M6 17v-6a6 6 0 0 1 12 0v6l2 1H4zM10 21h4",
  theme: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5z",
  keys: "M3 6h18v12H3zM7 10h.01M12 10h.01M17 10h.01M8 14h8",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
};

export const icon = (name) =>
  h("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));

export const iconButton = (name, label, onclick, props) =>
  h("button", { type: "button", class: "plain", title: label, "aria-label": label, onclick, ...props }, icon(name));

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const brief = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
export const dollars = (cost) => (cost == null ? "–" : `$${cost.toFixed(2)}`);
export const percent = (part, whole) => `${(100 * part) / whole}%`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// mux's messages put names and commands in backticks.
export const quoted = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", null, part) : part));

export function age(moment) {
  const seconds = now() - moment;
  const [unit, size] = [["d", 86400], ["h", 3600], ["m", 60]].find(([, size]) => seconds >= size) ?? [];
  return unit ? `${Math.floor(seconds / size)}${unit}` : "now";
}

export function duration(seconds) {
  const minutes = Math.floor(Math.round(seconds) / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
  return `${minutes ? `${minutes}m ` : ""}${Math.round(seconds) % 60}s`;
}

export const day = (moment) => new Date(moment * 1000).toLocaleDateString([], { month: "short", day: "numeric" });
export const clock = (moment, seconds) =>
  new Date(moment * 1000).toLocaleTimeString([], { timeStyle: seconds ? "medium" : "short", hourCycle: "h23" });
export const when = (moment) => (day(moment) === day(now()) ? clock(moment) : `${day(moment)} ${clock(moment)}`);

export const pill = ({ glyph, word, tone }) =>
  h("span", { class: `pill ${tone}` }, glyph && h("span", { "aria-hidden": "true" }, glyph), word);

export const name = ({ repo, id, title }) => [h("span", { class: "number" }, idOf(refOf(repo, id))), " ", h("bdi", null, title)];

export const size = ({ added, removed }) =>
  h("span", { class: "size" }, h("span", { class: "success" }, `+${added}`), " ", h("span", { class: "error" }, `−${removed}`));

export function meter(context) {
  if (context?.percent == null) return null;
  const tone = context.percent >= 80 ? "error" : context.percent >= 60 ? "warning" : "primary";
  const fill = h("i", { class: tone, style: { width: `${Math.min(100, context.percent)}%` } });
  return h("span", { class: "gauge" }, "ctx", h("span", { class: "meter" }, fill), `${Math.round(context.percent)}%`);
}

// A link to the task's dev server. What runs at the page's own origin could read its token.
export function devServer({ dev, machine }) {
  if (!dev?.url || new URL(dev.url).origin === location.origin) return dev && h("span", { class: "muted" }, `dev server ${dev.text}`);
  return h("a", { class: "dev", href: dev.url, target: "_blank", rel: "noopener noreferrer" }, dev.url, machine && ` on ${machine}`);
}

export const empty = (title, ...text) => h("div", { class: "empty" }, h("strong", null, title), h("p", null, text));
export const panel = (title, ...body) => h("section", { class: "panel" }, h("h2", null, title), body);

const FAILING_LINE = /^(E {3}|\s*(--- )?FAIL|not ok |\s*[✗✕●] )|\b(\w*Error|error(\[\w+\])?|AssertionError|panicked)\b[: ]/m;

// A program's output, opened at the first line that names a failure, or else at its end.
function output(text) {
  const start = text.lastIndexOf("\n", FAILING_LINE.exec(text)?.index ?? Infinity) + 1;
  const end = `${text}\n`.indexOf("\n", start);
  const mount = (box) => (box.scrollTop = box.firstElementChild.offsetTop - box.clientHeight / 2);
  const line = h(FAILING_LINE.test(text) ? "mark" : "span", null, text.slice(start, end));
  return h("pre", { key: text, tabindex: 0, mount }, text.slice(0, start), line, text.slice(end));
}

// The message is not capitalised, since it may begin with a file's name.
export const trouble = (problem, tone = "error", ...more) =>
  h("div", { class: `trouble ${tone}` },
    h("strong", null, quoted(problem.error)),
    problem.output && output(problem.output),
    problem.hint && h("p", null, quoted(forPage(problem.hint))),
    more);

export const pending = (entry) => (entry.problem ? trouble(entry.problem) : h("p", { class: "empty" }, "Loading…"));

export const legend = (entries) =>
  h("ul", { class: "legend" }, entries.map(([kind, label]) => h("li", null, h("i", { class: kind }), label)));

export const choice = (label, options, chosen, choose) =>
  h("div", { class: "choice", role: "group", "aria-label": label },
    options.map((option) =>
      h("button", { "aria-pressed": String(option === chosen), onclick: () => (choose(option), redraw()) }, option)));

// A text area whose content is kept after it is removed. Ctrl-Enter submits its form.
export const draft = (key, props, initial = "") =>
  h("textarea", {
    key,
    name: "text",
    ...kept(key, initial),
    onkeydown(event) {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
    },
    ...props,
  });

export function submitted(handle) {
  return (event) => {
    event.preventDefault();
    handle(Object.fromEntries(new FormData(event.target, event.submitter)), event.target);
  };
}

// Whether each word of the filter is the card's id, or occurs in what describes it.
export function matches(card) {
  const text = [state.session.covers_all ? `${card.repo}:` : "", card.title, card.state, card.look.word, card.status, card.agent, card.role, card.attention && "needs you", ...card.labels].join(" ").toLowerCase();
  return state.filter.toLowerCase().split(/\s+/).every((word) => [String(card.id), idOf(card.ref).toLowerCase()].includes(word.replace(/^#/, "")) || text.includes(word));
}

export const filter = () =>
  h("input", {
    id: "filter",
    type: "search",
    placeholder: "Filter tasks",
    "aria-label": "Filter tasks",
    value: state.filter,
    oninput: (event) => ((state.filter = event.target.value), redraw()),
  });

export const repositoryChoice = (props) =>
  state.session.covers_all &&
  h("select", { "aria-label": "Repository", oninput: ({ target }) => set({ repository: target.value }), ...props },
    state.board.repositories.map((repo) => h("option", { key: repo, value: repo, selected: repo === selectedRepository() }, repo)));

export const quotas = () =>
  state.board.quotas.length > 0 &&
  h("p", { class: "quotas" }, state.board.quotas.flatMap(({ agent, windows }) =>
    windows.map(({ window, used, resets_at: resetsAt }) =>
      h("span", { class: "gauge" }, `${agent} ${window}`,
        h("span", { class: "meter" }, h("i", { class: used >= 90 ? "warning" : "primary", style: { width: `${used}%` } })),
        `${Math.round(used)}%, resets ${when(resetsAt)}`))));

export const heading = (title, ...tools) => h("div", { class: "heading" }, h("h1", null, title), tools);
