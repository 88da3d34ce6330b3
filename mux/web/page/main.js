// The page's header and layout, and routing from the URL to a view.

import { board, inbox } from "./board.js";
import { timeline, usage } from "./charts.js";
import { leaveDiff } from "./diff.js";
import { h, patch } from "./dom.js";
import { help } from "./keys.js";
import { newTask } from "./new_task.js";
import { announce, notifies, toggleNotices } from "./notices.js";
import { icon, iconButton, quotas, quoted, sentence, submitted, trouble } from "./parts.js";
import { connect, forgetUnused, useToken, watch } from "./server.js";
import { drawWith, mayChange, redraw, state, subject } from "./store.js";
import { task } from "./task.js";
import { grid } from "./terminal.js";

const VIEWS = { board, inbox, terminals: grid, timeline, usage };
const VIEWPORT_MARGIN = 300;
const root = document.documentElement;
const place = () => location.hash.slice(2).split("/");

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
}

function header(current) {
  const waiting = state.board?.inbox.length ?? 0;
  const links = Object.keys(VIEWS).map((view, index) =>
    h("a", { href: `#/${view}`, "aria-current": view === current && "page", "aria-keyshortcuts": index + 1 },
      icon(view),
      h("span", null, sentence(view)),
      view === "inbox" && waiting > 0 && h("span", { class: "badge" }, waiting)));
  return h("header", { class: "top" },
    h("a", { class: "brand", href: "#/board" }, h("img", { src: "icon.svg", alt: "mux" }), h("bdi", null, state.session?.repository)),
    h("nav", { "aria-label": "Views" }, links),
    h("div", { class: "tools" },
      state.session?.read_only && h("span", { class: "tag" }, "read-only"),
      iconButton("bell", "Notifications", toggleNotices, { "aria-pressed": String(notifies()) }),
      iconButton("theme", "Light or dark", switchTheme),
      iconButton("keys", "Keys", help, { id: "help", "aria-keyshortcuts": "?" }),
      mayChange() && h("button", { class: "main", onclick: newTask, "aria-keyshortcuts": "n" }, icon("plus"), "New task")));
}

function locked() {
  const take = submitted(({ token }) => useToken(/[\w-]*$/.exec(token.trim())[0]));
  return h("main", null,
    h("form", { class: "panel locked", onsubmit: take },
      h("img", { src: "icon.svg", alt: "" }),
      h("h1", null, "This page needs its link"),
      h("p", null, sessionStorage.token && "The server does not know this token. ", "Each ", h("code", null, "mux serve"), " prints a new link. Open it, or paste it here."),
      h("div", { class: "compose" },
        h("input", { name: "token", "aria-label": "Link or token", autocomplete: "off", required: true }),
        h("button", { class: "main" }, "Open"))));
}

function page() {
  if (state.link === "refused") return [locked()];
  const [view, id, tab] = place();
  const isTask = view === "task" && /^([^/]+:)?\d{1,15}$/.test(id);
  const current = isTask ? null : Object.hasOwn(VIEWS, view) ? view : "board";
  return [
    header(current),
    h("div", { class: "alarm", role: "alert" }, state.link === "lost" && "The connection to the server is lost. What you see is old. Trying again…"),
    h("main", { key: current ?? id, class: state.link },
      h("div", { class: "outcomes", role: "status" }, state.outcomes.get(subject())),
      state.trouble && trouble(state.trouble),
      ["board", "usage"].includes(current) && state.board && quotas(),
      !isTask && state.board?.troubles.map((line) => h("p", { class: "notice warning" }, quoted(line))),
      state.board && (isTask ? task(id.replace(/(^|:)0+(?=\d+$)/, "$1"), tab) : VIEWS[current]())),
    state.modal?.(),
  ];
}

let watchTimer = null;

function watchSoon() {
  watchTimer ??= setTimeout(() => {
    watchTimer = null;
    const visible = [...document.querySelectorAll("[data-watch]")].filter((element) => {
      const { top, bottom, height } = element.getBoundingClientRect();
      return height && bottom > -VIEWPORT_MARGIN && top < innerHeight + VIEWPORT_MARGIN;
    });
    watch(visible.slice(0, 200).map((element) => element.dataset.watch));
  }, 100);
}

function draw() {
  patch(document.getElementById("app"), page());
  const waiting = state.link === "lost" ? "offline" : state.board?.inbox.length;
  document.title = `${waiting ? `(${waiting}) ` : ""}${state.session ? `${state.session.repository} · ` : ""}mux`;
  forgetUnused();
  announce();
  watchSoon();
}

// Takes the token out of the URL at once, so that no bookmark or shared screen shows it.
function takeToken() {
  const given = /^#token=([\w-]+)/.exec(location.hash)?.[1];
  if (given) {
    history.replaceState(null, "", "#/board");
    useToken(given);
  }
  return given;
}

let shown = subject();
addEventListener("hashchange", () => {
  takeToken();
  if (shown !== subject()) {
    state.outcomes.delete(shown);
    shown = subject();
    leaveDiff();
    scrollTo(0, 0);
  }
  redraw();
});
addEventListener("scroll", watchSoon);
addEventListener("resize", redraw);
setInterval(redraw, 2500); // Keeps ages and charts current.

if (localStorage.theme) root.dataset.theme = localStorage.theme;
if (!takeToken()) connect();
drawWith(draw);
