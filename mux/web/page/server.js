// All communication with the server: the token, requests, and the event stream.

import { redraw, refOf, set, state, withRef } from "./store.js";

const STREAM_TIMEOUT = 12_000; // The server sends a heartbeat every five seconds.
const RETRY = 1500;
const REFETCH = 400;

let token = sessionStorage.token ?? localStorage.token ?? localStorage.readOnlyToken;
let stream = null;
let watched = "";
let cursor = null;
let listensWhenHidden = !navigator.locks;

// No cookie: it would go to every port of this host, and so to an agent's dev server.
export function useToken(given) {
  token = sessionStorage.token = given;
  // The new server may be of other repositories, so nothing of the old one stays.
  cursor = null;
  set({ session: null, link: "connecting", board: null, modal: null, cards: new Map(), terminals: new Map() });
  connect();
}

// A new tab uses the stored token. A read-only one does not replace the owner's.
function rememberToken({ read_only: isReadOnly }) {
  if (!isReadOnly) localStorage.token = token;
  else localStorage.readOnlyToken = token;
}

async function ask(path, options) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  let response;
  try {
    response = await fetch(`api/${path}`, { ...options, headers });
  } catch {
    throw { error: "the server does not answer", hint: "Look before you try again." };
  }
  if (response.ok) return response;
  if (response.status === 401 && headers.Authorization === `Bearer ${token}`) {
    if (localStorage.token === token) localStorage.removeItem("token"); // It is of an earlier server.
    set({ link: "refused" });
  }
  throw await response.json().catch(() => ({ error: `the server said ${response.status}` }));
}

export const get = async (path) => (await ask(path)).json();
export const post = async (path, body = {}) =>
  (await ask(path, { method: "POST", body: JSON.stringify(body) })).json();

const loaded = new Map();
let generation = 0;

// For views: { data, problem } as last fetched. It is fetched again when `version` changes.
export function load(path, version = 0) {
  if (!loaded.has(path)) loaded.set(path, {});
  const entry = loaded.get(path);
  entry.used = true;
  if (entry.version !== `${generation} ${version}` && !entry.throttled && state.link === "live") {
    entry.version = `${generation} ${version}`;
    entry.throttled = true;
    get(path)
      .then((data) => Object.assign(entry, { data, problem: null }))
      .catch((problem) => Object.assign(entry, { problem }))
      .finally(() => {
        redraw();
        setTimeout(() => {
          entry.throttled = false;
          redraw();
        }, REFETCH);
      });
  }
  return entry;
}

export function forgetUnused() {
  for (const [path, entry] of loaded) {
    if (!entry.used) loaded.delete(path);
    entry.used = false;
  }
}

// The server captures only the terminals that are visible on some page.
export function watch(ids) {
  const wanted = [...new Set(ids)].sort().join();
  if (wanted === watched) return;
  watched = wanted;
  for (const id of state.terminals.keys()) if (!ids.includes(id)) state.terminals.delete(id);
  if (state.link !== "refused") connect();
}

// A browser allows six connections to a host, so of the hidden tabs only one keeps listening.
navigator.locks?.request("mux-listener", () => {
  listensWhenHidden = true;
  if (document.hidden && !stream) connect();
  return new Promise(() => {});
});
document.addEventListener("visibilitychange", () => state.link !== "refused" && connect());

export async function connect() {
  stream?.abort();
  stream = null;
  if (!token) return set({ link: "refused" });
  if (document.hidden && !listensWhenHidden) return;
  const own = (stream = new AbortController());
  let timer;
  const resetTimeout = () => {
    clearTimeout(timer);
    timer = setTimeout(() => own.abort(), STREAM_TIMEOUT);
  };
  try {
    resetTimeout();
    if (!state.session) {
      const session = await (await ask("session", { signal: own.signal })).json();
      rememberToken(session);
      set({ session, skew: session.time - Date.now() / 1000 });
    }
    const query = new URLSearchParams({ board: true, terminals: document.hidden ? "" : watched });
    if (cursor !== null) query.set("after", cursor);
    await read(await ask(`events?${query}`, { signal: own.signal }), resetTimeout);
  } catch (problem) {
    // However the stream ends, it is opened again below.
    if (problem instanceof SyntaxError) console.error(problem);
  }
  clearTimeout(timer);
  if (stream !== own || state.link === "refused") return;
  set({ link: "lost" });
  setTimeout(() => stream === own && connect(), RETRY);
}

// Parses the event stream by hand: EventSource cannot send a header, and a token must not be in a URL.
async function read(response, resetTimeout) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    resetTimeout();
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const event = /^(?:id: (\d+)\n)?event: (\w+)\ndata: (.*)$/.exec(block);
      if (!event) continue;
      cursor = event[1] ?? cursor;
      HANDLERS[event[2]]?.(JSON.parse(event[3]));
      redraw();
    }
  }
}

const HANDLERS = {
  ready() {
    generation += state.link !== "live" || cursor === null; // With no cursor, events may have been missed.
    state.link = "live";
  },
  card: (card) => state.cards.set(refOf(card.repo, card.id), withRef(card)),
  terminal: (terminal) => state.terminals.set(refOf(terminal.repo, terminal.id), terminal),
  log: (event) => state.logged.set(refOf(event.repo, event.task), event.id),
  trouble: (trouble) => (state.trouble = trouble),
  board(board) {
    for (const column of board.columns) column.tasks = column.tasks.map((task) => refOf(.../^(?:(.*):)?(\d+)$/s.exec(task).slice(1)));
    board.inbox = board.inbox.map(withRef);
    const shown = new Set(board.columns.flatMap((column) => column.tasks));
    for (const id of state.cards.keys()) if (!shown.has(id)) state.cards.delete(id);
    state.board = board;
  },
};
