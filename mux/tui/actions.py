"""The table of all actions. The keys, footer, palette, help and key reference are built from it."""

from dataclasses import replace

from mux.commands import panes
from mux.errors import Untrusted
from mux.tui import ui_state as when
from mux.tui.handlers.agents import AgentHandler
from mux.tui.handlers.cards import CardHandler
from mux.tui.handlers.checkout import CheckoutHandler
from mux.tui.handlers.external import ExternalHandler
from mux.tui.handlers.findings import FindingHandler
from mux.tui.handlers.landing import LandingHandler
from mux.tui.handlers.merge import MergeHandler
from mux.tui.handlers.messages import MessageHandler
from mux.tui.handlers.palette import PaletteHandler
from mux.tui.handlers.race import RaceHandler
from mux.tui.handlers.review import ReviewHandler
from mux.tui.keymap import Action
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import OVERVIEWS, UiState, View, on_task
from mux.views import availability as can

_REVIEW = (View.REVIEW,)


class Handlers:
    """The objects whose methods the actions call."""

    def __init__(self, board: BoardScreen) -> None:
        self.board, self.palette = board, PaletteHandler(board)
        self.agents, self.landing = AgentHandler(board), LandingHandler(board)
        self.cards = CardHandler(board, self.agents)
        self.merge, self.race = MergeHandler(board, self.landing), RaceHandler(board, self.landing)
        self.review, self.findings = ReviewHandler(board), FindingHandler(board)
        self.messages, self.checkout = MessageHandler(board), CheckoutHandler(board)
        self.external = ExternalHandler(board)


def _go_to(number: int, view: View, what: str) -> Action[Handlers]:
    return Action(f"view_{view.lower()}", str(number), "", what, lambda h, _: h.board.show(view))


def _has_comments(now: UiState) -> bool:
    return bool(now.cursor and now.cursor.comments)


# fmt: off
ACTIONS: list[Action[Handlers]] = [
    Action("back", "escape", "back", "Leave the message, zoom, review, marks or filter",
           lambda h, _: h.board.back(), lambda now: None if now.can_go_back else "nothing is open",
           lambda now: now.view in (View.BOARD, View.REVIEW) or now.marked),
    Action("trust", "t", "trust", "Read .mux.toml, and approve it", lambda h, _: h.cards.trust(),
           lambda now: None if isinstance(now.problem, Untrusted) else "nothing asks for approval"),
    Action("explain", "e", "explain", "Read all of an error: conflicts, check output, hint",
           lambda h, now: h.board.explain(now.problem),
           lambda now: None if now.problem else "there is no error to explain",
           lambda now: now.problem and now.problem.output),
    Action("answer", "a", "answer", "Answer the agent's dialog with your own keys, from here",
           lambda h, _: h.board.answer(), on_task(can.asking), takes_text=True),
    Action("reply", "a", "answer", "Answer the question that the agent has sent you",
           lambda h, now: h.agents.send(now), on_task(can.has_question), where=OVERVIEWS,
           takes_text=True),
    Action("decline", "X", "decline", "Decline the agent's question, or end its paused thread",
           lambda h, now: h.messages.decline(now),
           on_task(can.declinable), where=OVERVIEWS),
    Action("read", "v", "read", "Show its unread messages; once they show, mark them as read",
           lambda h, now: h.messages.read(now), on_task(can.has_unread), where=OVERVIEWS),
    Action("sync", "S", "sync", "Take in the base; send a failure back to the agent",
           lambda h, now: h.landing.sync(now), on_task(can.started), when.needs_sync, many=True),
    Action("feedback", "F", "send feedback",
           "Send the agent its pull request's failures and comments",
           lambda h, now: h.landing.feedback(now), on_task(can.has_pull),
           lambda now: now.item and now.item.card.pull and now.item.card.pull.news),
    Action("revive", "V", "resume all lost", "Resume all agents that were lost, as by a reboot",
           lambda h, now: h.agents.resume(replace(now, chosen=now.lost)),
           lambda now: None if now.lost else "no agent was lost", where=OVERVIEWS),
    Action("dismiss", "-", "dismiss", "Dismiss this finding, or take that back",
           lambda h, now: h.findings.dismiss(now), when.on_finding, where=_REVIEW),
    Action("forward", "f", "forward", "Forward this finding to the agent, with your comments",
           lambda h, now: h.findings.forward(now),
           lambda now: on_task(can.started)(now) or when.on_finding(now), where=_REVIEW),
    Action("next_finding", "}", "finding", "Go to the reviewers' next finding, shared ones first",
           lambda h, _: h.board.review.jump_to_finding(1), when.has_findings, where=_REVIEW),
    Action("previous_finding", "{", "", "Go to their previous finding",
           lambda h, _: h.board.review.jump_to_finding(-1), when.has_findings, where=_REVIEW),
    Action("send_findings", "B", "send findings", "Send all open findings back, and start the loop",
           lambda h, now: h.findings.send(now), on_task(can.has_open_findings), when.lacks_approval,
           many=True),
    Action("merge_next", "m", "merge, next", "Merge what you have read, and open the next review",
           lambda h, now: h.merge.merge(now),
           lambda now: on_task(can.mergeable)(now) or when.loaded(now), where=_REVIEW,
           moves_cursor=True),
    Action("merge_step", "M", "", "See what would land and edit its message, before the merge",
           lambda h, now: h.merge.ask(now),
           lambda now: on_task(can.mergeable)(now) or when.loaded(now), where=_REVIEW),
    Action("comment", "c", "comment", "Comment on this line or file, or change this comment",
           lambda h, now: h.review.comment(now), when.commentable, where=_REVIEW, takes_text=True),
    Action("send_comments", "s", "send comments", "Send all comments to the agent, as one message",
           lambda h, now: h.agents.send(now), on_task(can.started), _has_comments, _REVIEW,
           takes_text=True),
    Action("since", "w", "what's new", "Show only what changed since your last look, or all",
           lambda h, _: h.board.review.toggle_fresh(), when.looked_before,
           lambda now: now.cursor and now.cursor.review.fresh, _REVIEW),
    Action("seen", "v", "seen", "Mark the file as seen and go on, or take the mark off",
           lambda h, now: h.review.toggle_seen(now), when.on_file, where=_REVIEW),
    Action("next", "i", "next for you", "Go to the next question, failure or work to review",
           lambda h, _: h.board.go_to_next(),
           lambda now: None if now.waiting else "nothing needs you"),
    Action("compare", "=", "compare", "Set the tasks of a race side by side, and pick one",
           lambda h, now: h.race.compare(now), on_task(can.in_race),
           lambda now: now.item and now.item.card.task.is_racing, OVERVIEWS),
    Action("diff", "d", "review", "Review the work: read its diff, comment on it, merge it",
           lambda h, _: h.board.show(View.REVIEW), when.has_changes, when.has_work, OVERVIEWS),
    Action("merge", "m", "merge", "See what would land, edit its message, and merge it",
           lambda h, now: h.merge.merge(now), on_task(can.mergeable), when.has_work, OVERVIEWS,
           many=True),
    Action("new", "n", "new", "Write a new task, and start or queue it", lambda h, _: h.cards.new(),
           likely=lambda now: now.view in OVERVIEWS),
    Action("attach", "enter", "attach", "Attach to the agent's terminal; {detach} comes back",
           lambda h, now: h.external.attach(now), on_task(can.started, while_starting=True),
           lambda now: now.view in OVERVIEWS and not now.marked, takes_text=True),
    Action("start", "enter r", "start", "Start a queued task", lambda h, now: h.agents.start(now),
           on_task(can.startable), where=OVERVIEWS, many=True),
    Action("resume", "r", "resume", "Bring a stopped agent back, with its conversation",
           lambda h, now: h.agents.resume(now), on_task(can.resumable), where=OVERVIEWS, many=True),
    Action("reopen", "r", "reopen", "Go on with a merged task, in its conversation",
           lambda h, now: h.agents.reopen(now), on_task(can.reopenable), where=OVERVIEWS),
    Action("go_on", "r", "let them go on", "Send what its paused thread holds",
           lambda h, now: h.messages.resume_thread(now), on_task(can.paused),
           lambda now: now.item and now.item.running, OVERVIEWS),
    Action("send", "s", "send", "Send the agent a message", lambda h, now: h.agents.send(now),
           on_task(can.started), where=OVERVIEWS, many=True, takes_text=True),
    Action("next_hunk", "]", "hunk", "Go to the next hunk",
           lambda h, _: h.board.review.jump("hunk", 1), when.loaded, where=_REVIEW),
    Action("previous_hunk", "[", "", "Go to the previous hunk",
           lambda h, _: h.board.review.jump("hunk", -1), when.loaded, where=_REVIEW),
    Action("next_file", "tab l right", "file", "Go to the next file",
           lambda h, _: h.board.review.jump("file", 1), when.loaded, where=_REVIEW),
    Action("previous_file", "shift+tab h left", "", "Go to the previous file",
           lambda h, _: h.board.review.jump("file", -1), when.loaded, where=_REVIEW),
    Action("split", "|", "split", "Show the diff side by side, or unified",
           lambda h, _: h.board.review.toggle_split(), where=_REVIEW),
    Action("fold", "f", "", "Fold the file, or unfold it",
           lambda h, _: h.board.review.toggle_fold(), when.on_file, where=_REVIEW),
    Action("brief", "b", "", "Read the verdicts, prompt, criteria and last message",
           lambda h, now: h.review.brief(now), when.selected, where=_REVIEW),
    Action("drop", "X", "drop file", "Take this file's change out of the work; it is saved",
           lambda h, now: h.review.drop(now),
           lambda now: on_task(can.started)(now) or when.on_file(now), where=_REVIEW,
           moves_cursor=True),
    Action("close_review", "q d", "", "Close the review", lambda h, _: h.board.close_review(),
           where=_REVIEW),
    Action("discard", "x", "discard", "Throw the task away; its work is saved",
           lambda h, now: h.landing.discard(now), on_task(can.is_open, while_starting=True),
           many=True, moves_cursor=True),
    Action("undo", "u", "undo", "Take back a merge, discard, rewind or dropped file",
           lambda h, now: h.landing.undo(now), when.undoable),
    Action("stop", "p", "stop", "Stop the agent; the card and its worktree stay",
           lambda h, now: h.agents.stop(now), on_task(can.running, while_starting=True),
           where=OVERVIEWS, many=True),
    Action("compact", "c", "compact", "Compact the agent's context at the first safe point",
           lambda h, now: h.agents.compact(now), on_task(panes.compact.guard), where=OVERVIEWS),
    Action("check", "C", "", "Run the check on what a merge would land",
           lambda h, now: h.landing.check(now), on_task(can.mergeable), many=True),
    Action("ask_reviewers", "W", "", "Have the configured agents review the work, and vote",
           lambda h, now: h.findings.ask(now), on_task(can.reviewable), many=True),
    Action("override", "O", "", "Merge without the reviewers' approval; that is recorded",
           lambda h, now: h.merge.override(now), on_task(can.mergeable)),
    Action("pr", "P", "", "Open a draft pull request, or push its next round",
           lambda h, now: h.merge.publish(now), on_task(can.mergeable), many=True),
    Action("try", "T", "end try", "Try the work in your checkout, or put your branch back",
           lambda h, now: h.checkout.toggle(now), on_task(can.triable),
           lambda now: now.item and now.item.card.tried),
    Action("rewind", "R", "", "Take the worktree back to an earlier turn",
           lambda h, now: h.checkout.rewind(now), on_task(can.started)),
    Action("mark", "space", "", "Mark the task, to start, send to or merge several",
           lambda h, _: h.board.mark(), when.selected, where=OVERVIEWS),
    Action("mark_all", "*", "", "Mark all open tasks that are shown, or none",
           lambda h, _: h.board.mark_all(), where=OVERVIEWS),
    Action("filter", "/", "", "Filter by id, title, state, status, agent or label",
           lambda h, _: h.board.ask_filter(), where=OVERVIEWS),
    Action("search", "f", "", "Search prompts, messages, notes, answers and screens",
           lambda h, _: h.messages.find(), where=OVERVIEWS),
    Action("subtask", "N", "", "Write a subtask, whose work goes into this task's worktree",
           lambda h, now: h.cards.new(now.item), on_task(can.started), where=OVERVIEWS,
           takes_text=True),
    Action("parent", "^", "parent", "Go to the parent of this subtask",
           lambda h, now: h.board.select(now.item.card.task.parent if now.item else None),
           on_task(can.is_subtask), where=OVERVIEWS),
    Action("edit", "E", "", "Edit the card: prompt, title and what it comes after",
           lambda h, now: h.cards.edit(now), on_task(can.is_open), where=OVERVIEWS,
           takes_text=True),
    Action("move", "M", "", "Move the card to another column", lambda h, now: h.cards.move(now),
           when.selected, where=OVERVIEWS, many=True),
    Action("earlier", "K", "", "Move a queued card up, so that it starts sooner",
           lambda h, now: h.cards.shift(now, -1), on_task(can.queued), where=OVERVIEWS),
    Action("later", "J", "", "Move a queued card down", lambda h, now: h.cards.shift(now, 1),
           on_task(can.queued), where=OVERVIEWS),
    Action("blocker", "w", "waits for", "Go to the task or subtask that this one waits for",
           lambda h, now: h.messages.go_to_blocker(now), on_task(can.held_up), where=OVERVIEWS),
    Action("autostart", "A", "", "Switch autostart on or off, and set its slots",
           lambda h, _: h.agents.autostart(), where=OVERVIEWS),
    Action("shell", "!", "", "Open a shell in the worktree", lambda h, now: h.external.shell(now),
           on_task(can.has_worktree)),
    Action("editor", "o", "", "Open $EDITOR in the worktree, or at this line",
           lambda h, now: h.external.editor(now), on_task(can.has_worktree)),
    Action("pager", "D", "", "Read the diff in your own git pager",
           lambda h, now: h.external.pager(now), when.has_changes),
    Action("copy_branch", "y", "", "Copy the name of the branch",
           lambda h, now: h.external.copy(now, "branch"), on_task(can.has_branch)),
    Action("copy_path", "Y", "", "Copy the path of the worktree",
           lambda h, now: h.external.copy(now, "worktree"), on_task(can.has_worktree)),
    _go_to(1, View.BOARD, "Show the board"),
    _go_to(2, View.INBOX, "Show the inbox: all that needs you, and why"),
    _go_to(3, View.LIST, "Show the dense list"),
    _go_to(4, View.GRID, "Show the grid of live terminals"),
    _go_to(5, View.QUEUE, "Show the merge queue"),
    _go_to(6, View.RADAR, "Show the radar: the tasks that will conflict"),
    _go_to(7, View.HISTORY, "Show the history of operations, to undo one"),
    _go_to(8, View.COMMANDS, "Show the commands that mux ran"),
    Action("machines", "9", "", "List the machines of a shared board, and their load",
           lambda h, _: h.board.list_machines(), where=OVERVIEWS),
    Action("next_tab", "tab", "next", "Show the next of Terminal, Diff, Log, Task and Messages",
           lambda h, _: h.board.switch_tab(1), when.selected, where=OVERVIEWS),
    Action("previous_tab", "shift+tab", "", "Show the previous of them",
           lambda h, _: h.board.switch_tab(-1), when.selected, where=OVERVIEWS),
    Action("zoom", "z", "zoom", "Give the preview or the diff the whole screen, or stop",
           lambda h, _: h.board.zoom(), when.selected),
    Action("up", "up k", "", "Go up; when zoomed, scroll", lambda h, _: h.board.move(0, -1)),
    Action("down", "down j", "", "Go down; when zoomed, scroll", lambda h, _: h.board.move(0, 1)),
    Action("left", "left h", "", "Go left", lambda h, _: h.board.move(-1, 0), where=OVERVIEWS),
    Action("right", "right l", "", "Go right", lambda h, _: h.board.move(1, 0), where=OVERVIEWS),
    Action("page_up", "pageup ctrl+u", "", "Scroll the preview or the diff up a page",
           lambda h, _: h.board.page(-1)),
    Action("page_down", "pagedown ctrl+d", "", "Scroll it down a page",
           lambda h, _: h.board.page(1)),
    Action("read_on", "space", "", "Scroll the diff down a page", lambda h, _: h.board.page(1),
           where=_REVIEW),
    Action("top", "home g", "", "Go to the top", lambda h, _: h.board.end(-1)),
    Action("end", "end G", "", "Go to the end", lambda h, _: h.board.end(1)),
    Action("theme", "ctrl+t", "", "Switch between the dark and the light theme",
           lambda h, _: h.board.switch_theme()),
    Action("palette", ": ctrl+p", "", "Find a command or a task by name",
           lambda h, now: h.palette.open(now)),
    Action("help", "?", "help", "List the keys, and run one", lambda h, now: h.palette.help(now)),
    Action("quit", "q ctrl+c", "quit", "Close the board; the agents go on",
           lambda h, _: h.board.app.exit(), likely=lambda now: now.view in OVERVIEWS),
]
# fmt: on
