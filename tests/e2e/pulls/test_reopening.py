from tests.integration.merge.test_reopening import merged
from tests.support.remote_desk import desk
from tests.support.steps import say, write

__all__ = ["desk"]


def test_the_real_cli_goes_on_with_its_conversation(box, model, claude):
    task, folder = merged(box, model)
    box.commit({"theirs": "x\n"})
    box.mux("edit", task, "--title", "Another name")
    assert "mux resume" in box.mux("send", task, "Hello", code=1).stderr

    assert box.mux("resume", task).stdout == f"task {task}: reopened\n"
    card = box.wait(task, state="doing", status="idle")
    assert card["worktree"] == str(folder)
    assert all((folder / name).exists() for name in ("login.py", "theirs", "deps"))
    box.mux("send", task, model.on("Add the logout", write("logout.py"), say("Added too.")))
    box.mux("wait", task, "--for", "review")
    assert "Add the login" in model.conversation("Add the logout").turns[-1].text
    assert box.json("diff", task)["files"] == ["logout.py"]
    box.mux("merge", task)
    assert (box.repo / "logout.py").exists()
