from tests.support.crew import CHECK, CODE
from tests.support.waiting import until


def test_a_plan_ends_in_a_stack_of_draft_pull_requests(box, crew, hub, mux):
    box.config(f'land = "pr"\ncheck = "{CHECK}"\nsummary.agent = "other"\npoll_every = 0.5')
    crew.does("code", f"ls *.txt >$CREW/saw-$MUX_TASK; {CODE}")
    crew.does("summary", """printf '{"subject": "Change %s", "body": "Why."}' $MUX_TASK""")
    before = hub.tip()
    mux("plan", "Build a tower", "--yes")
    account = box.mux("run", "--merge").stdout

    pulls = {pull.title: pull for pull in hub.pulls}
    base, left, right, top = (pulls.pop(f"Change {task}") for task in (1, 2, 3, 4))
    assert not pulls and all(pull.draft for pull in hub.pulls)
    assert [base.base, left.base, right.base] == ["main", base.head, base.head]
    assert (crew.folder / "saw-4").read_text().split() == ["base.txt", "left.txt", "right.txt"]
    assert top.base == left.head and f"Includes the changes of {right.url}" in top.body
    assert hub.tip() == box.git("rev-parse", "main") == before
    assert "In pull requests:" in account and all(pull.url in account for pull in hub.pulls)
    assert "So it went." in account and mux("plans", 1, "--json").json["ended"]

    for task, pull in enumerate((base, left, right, top), 1):
        if task > 1:
            until(lambda pull=pull: pull.base == "main", timeout=60)
            box.mux("pr", task)
        box.wait(task, state="done", merge_commit=pull.merge())
    assert top.changed() == ["top.txt"]
    assert hub.git("ls-tree", "--name-only", "main").count(".txt") == 4
