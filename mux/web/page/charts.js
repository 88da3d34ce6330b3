// The timeline, the usage page and a task's context over time.

import { h, memo } from "./dom.js";
import { brief, choice, clock, day, dollars, duration, empty, heading, legend, name, panel, pending, percent, repositoryChoice, when } from "./parts.js";
import { load } from "./server.js";
import { now, refOf, selectedRepository, state, within } from "./store.js";

const HOURS = { "1 h": 1, "6 h": 6, "24 h": 24, "7 d": 168 };
const PERIODS = { "1 h": [30, 120], "24 h": [24, 3600], "30 d": [30, 86400] };
const STATUS_LABELS = { working: "working", compacting: "compacting", waiting: "waiting for you", limited: "limited", idle: "at rest" };
const MARKS = { merge: "merged", discard: "discarded", undo: "undone" };
const STEPS = [10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800];
const SERIES = 6;

const chosen = { hours: "6 h", period: "24 h", measure: "Tokens" };
const version = () => Math.floor(now() / 5);

function ticks(from, to) {
  const step = STEPS.find((size) => (to - from) / size <= (innerWidth < 700 ? 4 : 8)) ?? STEPS.at(-1);
  const zone = new Date().getTimezoneOffset() * 60;
  const found = [];
  for (let at = Math.ceil((from - zone) / step) * step + zone; at < to; at += step) {
    found.push({ left: percent(at - from, to - from), label: step >= 86400 ? day(at) : clock(at, step < 60) });
  }
  return found;
}

const ofSelected = (path) => within(selectedRepository(), path);
const nameOfSelected = (task) => name({ ...task, repo: selectedRepository() });

// A lane's figures in words, since a phone shows no tooltip.
function summary({ spans, marks }) {
  const times = Object.entries(STATUS_LABELS).map(([status, label]) => {
    const seconds = spans.filter((span) => span.status === status).reduce((sum, span) => sum + span.to - span.from, 0);
    return seconds >= 1 && `${label} ${duration(seconds)}`;
  });
  return [...times, ...marks.map(({ action, at }) => `${MARKS[action]} ${when(at)}`)].filter(Boolean).join(" · ");
}

const lanes = memo(({ tasks, to }) => {
  const first = Math.min(...tasks.map((task) => Math.min(task.spans[0]?.from ?? to, task.marks[0]?.at ?? to)));
  const from = Math.min(first, to - 30);
  const place = (at) => percent(at - from, to - from);
  const marks = ticks(from, to);
  const lane = (task) =>
    h("a", { key: task.id, class: "lane", href: `#/task/${refOf(selectedRepository(), task.id)}`, "data-stop": true },
      h("span", { class: "about" }, h("span", { class: "title" }, nameOfSelected(task)), h("small", null, summary(task))),
      h("span", { class: "track" },
        marks.map(({ left }) => h("b", { style: { left } })),
        task.spans.map((span) =>
          h("i", {
            class: `spell ${span.status}`,
            title: `${span.agent}: ${STATUS_LABELS[span.status] ?? span.status} from ${when(span.from)}, for ${duration(span.to - span.from)}`,
            style: { left: place(span.from), width: percent(span.to - span.from, to - from) },
          })),
        task.marks.map(({ action, at }) => h("i", { class: `mark ${action}`, title: `${MARKS[action]} at ${when(at)}`, style: { left: place(at) } }))));
  return h("section", { class: "panel timeline" },
    legend([...Object.entries(STATUS_LABELS).map(([key, label]) => [`spell ${key}`, label]), ...Object.entries(MARKS).map(([key, label]) => [`mark ${key}`, label])]),
    h("div", { class: "lane axis" }, h("span"), h("span", { class: "track" }, marks.map(({ left, label }) => h("time", { style: { left } }, label)))),
    tasks.map(lane));
});

export function timeline() {
  const entry = load(ofSelected(`timeline?hours=${HOURS[chosen.hours]}`), version());
  return [
    heading("Timeline", repositoryChoice(), choice("Period", Object.keys(HOURS), chosen.hours, (option) => (chosen.hours = option))),
    !entry.data ? pending(entry) : entry.data.tasks.length ? lanes(entry.data) : empty("Nothing in this period", "Who worked, waited and merged shows here."),
  ];
}

// The next round number, so that the axis has even labels.
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((factor) => unit * factor >= value);
}

const plot = (label, top, format, body, ends) =>
  h("div", { class: "plot", role: "img", "aria-label": label },
    h("div", { class: "scale" }, [top, top / 2, 0].map((value) => h("span", null, format(value)))),
    h("div", { class: "area" }, body),
    h("div", { class: "ends" }, ends.map((text) => h("span", null, text))));

function spendingChart(agents) {
  const [number, step] = PERIODS[chosen.period];
  const zone = new Date().getTimezoneOffset() * 60;
  const since = (Math.floor((now() - zone) / step) - number + 1) * step + zone;
  const entry = load(ofSelected(`spending?since=${since}&step=${step}`), version());
  if (!entry.data) return pending(entry);
  const [value, format] = chosen.measure === "Cost" ? [(row) => row.cost ?? 0, dollars] : [(row) => row.input + row.output, brief];
  const label = (index) => (step < 86400 ? clock : day)(since + index * step);
  const bars = Array.from({ length: number }, (_, index) => entry.data.periods.filter((row) => row.at === since + index * step && value(row)));
  const most = Math.max(...bars.map((rows) => rows.reduce((sum, row) => sum + value(row), 0)));
  if (!most) return empty("Nothing in this period", `No agent has reported any ${chosen.measure.toLowerCase()}.`);
  const top = ceiling(most);
  const names = [...new Set([...agents, ...entry.data.periods.map((row) => row.agent)])];
  const series = (agent) => `series-${names.indexOf(agent) % SERIES}`;
  const body = bars.map((rows, index) =>
    h("div", { class: "stack", title: [label(index), ...rows.map((row) => `${row.agent}: ${format(value(row))}`)].join("\n") },
      rows.map((row) => h("i", { class: series(row.agent), style: { height: percent(value(row), top) } }))));
  return [
    plot(`${chosen.measure} over time, at most ${format(most)} in one period`, top, format, body, [0, number >> 1, number - 1].map(label)),
    legend(names.map((agent) => [series(agent), agent])),
    h("details", null,
      h("summary", null, "Figures"),
      h("dl", null, bars.map((rows, index) => rows.length > 0 && [h("dt", null, label(index)), h("dd", null, rows.map((row) => `${row.agent}: ${format(value(row))}`).join(", "))]))),
  ];
}

function tallies(title, rows, label) {
  const tokens = (row) => row.input + row.output;
  const time = (row) => row.worked + row.waiting + row.idle;
  const [mostTokens, mostTime] = [tokens, time].map((measure) => Math.max(1, ...rows.map(measure)));
  const bar = (kind, value, most) => h("i", { class: kind, style: { width: percent(value, most) } });
  const row = (tally) =>
    h("tr", null,
      h("th", { scope: "row" }, label(tally), h("small", null, `waiting ${duration(tally.waiting)} · at rest ${duration(tally.idle)}`)),
      h("td", null, tokens(tally) ? brief(tokens(tally)) : "–"),
      h("td", { class: "bars" }, h("div", null, bar("series-0", tokens(tally), mostTokens))),
      h("td", null, dollars(tally.cost)),
      h("td", null, duration(tally.worked)),
      h("td", { class: "bars" },
        h("div", null, bar("spell working", tally.worked, mostTime), bar("spell waiting", tally.waiting, mostTime), bar("spell idle", tally.idle, mostTime))));
  const head = [[title], ["Tokens"], ["", "bars"], ["Cost"], ["Worked"], ["working, waiting, at rest", "bars"]];
  return h("section", { class: "panel" },
    h("table", null,
      h("thead", null, h("tr", null, head.map(([text, kind]) => h("th", { scope: "col", class: kind }, text)))),
      h("tbody", null, rows.toSorted((a, b) => tokens(b) - tokens(a)).map(row))));
}

export function usage() {
  const entry = load(ofSelected("stats"), version());
  const top = heading("Usage", repositoryChoice());
  if (!entry.data) return [top, pending(entry)];
  const { total, today, agents, tasks } = entry.data;
  if (!tasks.length) return [top, empty("No agent has run yet", "Tokens, cost and time show here, by task and by agent.")];
  const figure = (label, value, note) => h("div", { class: "panel figure" }, h("h2", null, label), h("strong", null, value), h("span", null, note));
  return [
    top,
    h("div", { class: "figures" },
      figure("Tokens", brief(total.input + total.output), `${brief(today.input + today.output)} today`),
      figure("Cost", dollars(total.cost), total.cost === null ? "no agent reports it" : `${dollars(today.cost ?? 0)} today`),
      figure("Worked", duration(total.worked), `${duration(total.waiting)} waiting for you`),
      figure("Merged", total.merges, `of ${total.tasks} started`)),
    h("section", { class: "panel" },
      h("div", { class: "heading" },
        choice("Measure", ["Tokens", "Cost"], chosen.measure, (option) => (chosen.measure = option)),
        choice("Period", Object.keys(PERIODS), chosen.period, (option) => (chosen.period = option))),
      spendingChart(agents.map((tally) => tally.agent))),
    tallies("By agent", agents, (tally) => tally.agent),
    tallies("By task", tasks, (tally) => h("a", { href: `#/task/${refOf(selectedRepository(), tally.id)}` }, nameOfSelected(tally))),
  ];
}

export function contextChart(card) {
  const readings = load(`tasks/${card.ref}/context`, state.logged.get(card.ref)).data;
  if (!readings?.length) return null;
  const [first, last] = [readings[0], readings.at(-1)];
  const top = Math.max(1, ...readings.map((reading) => Math.max(reading.used, reading.window ?? 0)));
  const length = Math.max(1, last.at - first.at) * 1.08; // So that the last reading has a width.
  const steps = readings.map(({ at, used }) => `H${(100 * (at - first.at)) / length}V${100 - (100 * used) / top}`).join("");
  const line = `M0 ${100 - (100 * first.used) / top}${steps}H100`;
  const said = `${brief(last.used)}${last.window ? ` of ${brief(last.window)}` : ""} tokens`;
  const compactions = card.compactions ? `, compacted ${card.compactions === 1 ? "once" : `${card.compactions} times`}` : "";
  const chart = h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, h("path", { class: "under", d: `${line}V100H0z` }), h("path", { d: line }));
  const isShort = last.at - first.at < 600;
  const ends = [first, last].map(({ at }) => (isShort ? clock(at, true) : when(at)));
  return panel("Context", h("p", null, said + compactions), plot(`Context over time, now ${said}`, top, brief, chart, ends));
}
