import pytest

from tests.support.steps import say, usage, write


@pytest.mark.slow
def test_without_its_extension_gemini_is_followed_by_screen_and_log(box, model, real):
    cli, gate = real("gemini"), box.gate()
    box.config("[watchdog]\ncompact_at = 40\n")
    cue = model.on("Write a", write("a.txt"), gate, usage(cli.window * 45 // 100), say("Wrote a."))
    task = box.new("-a", "gemini", cue)
    gate.wait(120)
    box.wait(task, status="working")
    gate.open()
    box.wait(task, state="review", status="idle", compactions=1, timeout=120)

    box.mux("send", task, model.on("Write b", write("b.txt")))
    box.mux("wait", task, "--for", "idle", "--timeout", 120)
    talk = model.conversation(cue)
    assert f"this is task {task}" in talk.after_compaction()[0].text
    assert talk.compactions == 1
    assert not (box.home / ".gemini/extensions/mux").exists()
