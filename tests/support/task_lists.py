"""One small project as each tool would list it, and the cards that each file should give.

`CARDS` has, for each file, the title of each card and the titles that it comes after.
"""

import csv
import io
import json

SPECKIT = """\
---

description: "Tasks for the garden planner"
---

# Tasks: Garden planner

## Format: `[ID] [P?] [Story] Description`

- **[P]**: may run beside its neighbours
- Name the files

<!--
- [ ] T000 A sample that the template hides
-->

## Phase 1: Setup

**Purpose**: A project that builds

- [X] T001 Make the folders
- [ ] T002 Add the beds table

## Phase 2: User Story 1 - Plant (Priority: P1)

**Goal**: A gardener can plant a bed

**Independent Test**: Plant a bed and see it listed

### Tests

- [ ] T003 [P] [US1] Test planting
- [ ] **T004 [P]** Test watering

### Implementation

- [ ] T005 [P] [US1] Add the Bed model
  - Keep its size in metres
- [x] T006 [P] [US1] Add the Seed model
- [ ] T007 [P] [US1] Add the planting service (depends on T005, T006)
- [ ] T008 [US1] Add the route

**Checkpoint**: planting works

## Dependencies

- T002 blocks T003

```sh
- [ ] T009 An example
```

## Validation

- [ ] Every entity has a model
"""

KIRO = """\
# Implementation Plan

- [x] 1. Lay out the beds
  - [x] 1.1 Store beds
  - [ ] 1.2 Sort beds by size
    - Largest first
    - _Requirements: 1.2, 2.1_
  - [ ]* 1.3 Test the sorting

- [-] 2. Plan the watering
  - Use the forecast
- [-] 2.1 Read the forecast
- [ ] 2.2 (P) Water by hand
- [ ] 2.3 (P) Water by timer

- [ ] 3. Checkpoint

## Notes

- A star means optional
"""

TASKMASTER = {
    "master": {
        "tasks": [
            {"id": 1, "title": "Make the folders", "status": "done", "dependencies": []},
            {
                "id": 2, "title": "Add the beds", "description": "A Bed class", "status": "pending",
                "details": "In bed.py", "testStrategy": "Unit tests", "priority": "high",
                "dependencies": [1],
                "subtasks": [
                    {"id": 1, "title": "Name it", "status": "done"},
                    {"id": 2, "title": "Size it", "status": "pending", "testStrategy": None},
                ],
            },
            {"id": "3", "title": "Water", "status": "in-progress", "dependencies": ["2.2"]},
            {"id": 4, "title": "Weed", "status": "cancelled", "dependencies": []},
        ],
        "metadata": {},
    }
}  # fmt: skip

RALPH = {
    "project": "Garden",
    "description": "A planner",
    "userStories": [
        {"id": "US-003", "title": "Water", "priority": 3, "passes": False},
        {"id": "US-001", "title": "Make the folders", "priority": 1, "passes": True},
        {"id": "US-002", "title": "Add the beds", "priority": 2, "acceptanceCriteria": ["Typed"]},
    ],
}


def bead(name, title, status="open", kind="task", priority=2, **links):
    needs = [
        {"issue_id": f"g-{name}", "depends_on_id": f"g-{other}", "type": how.replace("_", "-")}
        for how, other in links.items()
    ]
    facts = {"status": status, "issue_type": kind, "priority": priority, "dependencies": needs}
    return {"id": f"g-{name}", "title": title, **facts}


BEADS = [
    bead("a", "Make the folders", "closed"),
    bead("e", "The garden", kind="epic"),
    bead("b", "Add the beds", priority=0, blocks="a", parent_child="e"),
    bead("c", "Water", priority=3, blocks="e", related="d"),
    bead("d", "Weed", "tombstone"),
    {"_type": "memory", "key": "soil", "value": "Clay"},
]


def issue(number, title, state="OPEN", blocked_by=()):
    site = "https://github.com/acme/garden/issues"
    nodes = [{"number": n, "url": f"{site}/{n}", "state": "OPEN"} for n in blocked_by]
    facts = {"url": f"{site}/{number}", "state": state, "labels": [{"name": "bug"}]}
    return {"number": number, "title": title, "body": "Why", "blockedBy": {"nodes": nodes}} | facts


ISSUES = [issue(8, "Add the beds"), issue(9, "Water", blocked_by=[8]), issue(7, "Dig", "CLOSED")]

JIRA = [
    ["Summary", "Issue key", "Issue id", "Issue Type", "Status", "Priority", "Resolution",
     "Labels", "Labels", "Description", "Outward issue link (Blocks)", "Parent"],
    ["The garden", "GRD-1", "101", "Epic", "To Do", "Medium", "", "", "", "", "", ""],
    ["Add the beds", "GRD-2", "102", "Story", "In Progress", "Highest", "", "soil", "ui",
     'Two kinds; "raised", and flat:\n\n* wood\n* stone', "GRD-3", "101"],
    ["Water", "GRD-3", "103", "Task", "To Do", "Low", "", "", "", "", "", "101"],
    ["Dig", "GRD-4", "104", "Task", "Erledigt", "Low", "Fixed", "", "", "* Dug\n* Raked", "", ""],
]  # fmt: skip

LINEAR = [
    ["ID", "Team", "Title", "Description", "Status", "Priority", "Labels", "Completed",
     "Canceled", "Archived", "Parent issue", "Blocked by"],
    ["GRD-2", "Garden", "Add the beds", "'- wood", "Todo", "Urgent", "soil, ui", "", "", "", "",
     ""],
    ["GRD-3", "Garden", "Water", "", "In Progress", "No priority", "", "", "", "", "", "GRD-2"],
    ["GRD-4", "Garden", "Dig", "", "Live", "Low", "", "2026-05-01", "", "", "", ""],
    ["GRD-5", "Garden", "Weed", "", "Todo", "Low", "", "", "", "2026-05-02", "", ""],
]  # fmt: skip

SHEET = [
    ["#", "Task", "Owner", "Done", "Depends on"],
    ["1", "Dig", "me", "TRUE", ""],
    ["2", "Add the beds", "me", "FALSE", "1"],
    ["3", "Water", "", "", "1, 2"],
]
TABLES = {"jira.csv": JIRA, "linear.csv": LINEAR, "sheet.csv": SHEET}


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


FILES = {
    "speckit.md": SPECKIT,
    "kiro.md": KIRO,
    "taskmaster.json": json.dumps(TASKMASTER, indent=2),
    "prd.json": json.dumps(RALPH, indent=2),
    "issues.jsonl": "".join(f"{json.dumps(line)}\n" for line in BEADS),
    "gh.json": json.dumps(ISSUES),
    **{name: as_csv(rows) for name, rows in TABLES.items()},
    "list.md": "- [x] Dig\n- [ ] Add the beds\n- [ ] Water\n",
    "lines.txt": "Add the beds\nWater\n",
    "own.json": json.dumps(
        [{"id": "b", "prompt": "Add the beds"}, {"prompt": "Water", "after": "b"}]
    ),
}

_IN_ORDER = {"Add the beds": [], "Water": ["Add the beds"]}
CARDS = dict.fromkeys(FILES, _IN_ORDER) | {
    "speckit.md": {
        "Add the beds table": [],
        "Test planting": ["Add the beds table"],
        "Test watering": ["Add the beds table"],
        "Add the Bed model": ["Test planting", "Test watering"],
        "Add the planting service": ["Test planting", "Test watering", "Add the Bed model"],
        "Add the route": ["Add the Bed model", "Add the planting service"],
    },
    "kiro.md": {
        "Sort beds by size": [],
        "Test the sorting": ["Sort beds by size"],
        "Read the forecast": ["Sort beds by size"],
        "Water by hand": ["Read the forecast"],
        "Water by timer": ["Read the forecast"],
        "Checkpoint": ["Water by hand", "Water by timer"],
    },
    "list.md": {"Add the beds": [], "Water": []},
    "lines.txt": {"Add the beds": [], "Water": []},
}
