"""Time series for charts: run statuses, context usage and spending."""

import time
from collections import defaultdict
from itertools import pairwise

from mux.model import Action, OperationState, Status
from mux.views import schema
from mux.views.shape import Json
from mux.workspace import Workspace

MAX_POINTS = 600
_MARKED = (Action.MERGE, Action.DISCARD, Action.UNDO)
_UNFINISHED = (OperationState.OPEN, OperationState.ROLLED_BACK)


def timeline(ws: Workspace, since: float) -> Json:
    """For each task active since `since`: its status intervals, and merges, discards and undos."""
    board, now = ws.board, time.time()
    spans: dict[int, list[Json]] = defaultdict(list)
    marks: dict[int, list[Json]] = defaultdict(list)
    with board.transaction(write=False):
        for run in board.runs.alive_since(since):
            changes = [(run.started_at, Status.STARTING), *board.runs.statuses(run.id)]
            ends = pairwise([*changes, (run.ended_at or now, Status.EXITED)])
            spans[run.task_id] += [
                schema.Span.of(run, status=status, from_=max(began, since), to=ended)
                for (began, status), (ended, _) in ends
                if ended > max(began, since) and status is not Status.EXITED
            ]
        for op in board.operations.since(since):
            if op.action in _MARKED and op.state not in _UNFINISHED:
                marks[op.task_id].append(schema.Mark.of(op))
        lanes = [
            schema.Lane.of(board.tasks.get(i), spans=spans[i], marks=marks[i])
            for i in sorted({*spans, *marks})
        ]
    return schema.Timeline.of(from_=since, to=now, tasks=lanes)


def context(ws: Workspace, task_id: int) -> list[Json]:
    """Context usage over all the task's runs. A long series keeps each bucket's min and max."""
    readings = ws.board.runs.context_readings(task_id)
    if len(readings) > MAX_POINTS:
        step = -(-2 * len(readings) // (MAX_POINTS - 2))
        stretches = (readings[start : start + step] for start in range(0, len(readings), step))
        extremes = {pick(s, key=lambda r: r[1]) for s in stretches for pick in (min, max)}
        readings = sorted({*extremes, readings[-1]}, key=lambda reading: reading[0])
    return [schema.Reading.of(at=at, used=used, window=window) for at, used, window in readings]


def spending(ws: Workspace, since: float, step: float) -> Json:
    """What each agent spent in each period of `step` seconds. Empty periods are omitted."""
    periods = [
        schema.Spent.of(usage, at=since + number * step, agent=agent)
        for number, agent, usage in ws.board.spending.by_period(since, step)
    ]
    return schema.Spending.of(from_=since, to=time.time(), step=step, periods=periods)
