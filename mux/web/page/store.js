// The page's state, and the scheduling of redraws.

export const state = {
  session: null,
  link: "connecting", // or "live", "lost", "refused"
  trouble: null,
  board: null,
  cards: new Map(),
  terminals: new Map(),
  logged: new Map(), // For each task, the id of its last event.
  busy: new Set(),
  outcomes: new Map(), // For each view or task, what came of the last action there.
  modal: null,
  filter: "",
  repository: null,
  skew: 0,
};

let draw = () => {};
let due = false;

export function drawWith(drawer) {
  draw = drawer;
  redraw();
}

export function redraw() {
  if (due) return;
  due = true;
  // A hidden tab gets no frames, and its title still has to change.
  (document.hidden ? setTimeout : requestAnimationFrame)(() => {
    due = false;
    draw();
  });
}

// Draws at once, for when the next key press depends on the result.
export const drawNow = () => draw();

export function set(changes) {
  Object.assign(state, changes);
  redraw();
}

// The time by the server's clock, which may differ from the device's.
export const now = () => Date.now() / 1000 + state.skew;
export const mayChange = () => Boolean(state.session && !state.session.read_only);

// The view that is shown, or for a task "task/3", whatever its tab.
export const subject = () => location.hash.slice(2).split("/").slice(0, 2).join("/") || "board";

// A task's `ref` names it in paths and in the state: "3", or "shop:3" with the name URL-encoded.
export const refOf = (repo, id) => (state.session?.covers_all ? `${encodeURIComponent(repo)}:${id}` : String(id));
export const beside = (task, id) => refOf(task.repo, id);
export const withRef = (task) => ({ ...task, ref: refOf(task.repo, task.id) });
export const idOf = (ref) => decodeURIComponent(ref);
export const within = (repo, path) => (state.session?.covers_all ? `${path}${path.includes("?") ? "&" : "?"}repo=${encodeURIComponent(repo)}` : path);

// The repository that a new task goes to, and that the charts show: the last one that was chosen or looked at.
export function selectedRepository() {
  const known = state.board?.repositories ?? [];
  return known.includes(state.repository) ? state.repository : known[0];
}
