from tests.integration.merge.test_summaries import summariser

__all__ = ["summariser"]


def test_it_writes_a_pull_request_and_a_later_round_by_what_that_adds(crew, hub, desk):
    task = desk.task({"a.txt": "a"}, accept=["It is there"])
    desk.merge(task, publish=True)
    pull = hub.pull(1)
    assert (pull.title, pull.body) == ("Add a file", "It was missing.\n\n- [ ] It is there")
    crew.says("summary", {"subject": "Add another"})
    desk.edit(task, {"b.txt": "b"})
    desk.merge(task, publish=True)
    assert hub.git("log", "-1", "--format=%s", pull.tip) == "Add another"
    assert "b.txt" in crew.prompts("summary")[1] and "a.txt" not in crew.prompts("summary")[1]
