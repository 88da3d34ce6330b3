"""An agent is asked for its commit message in the brief, and gives it in its reply."""

MESSAGE = "Renew the session before it lapses\n\nIt was read once, with $(date) and `id`."
BLOCK = f"<commit-message>\n{MESSAGE}\n</commit-message>"


def test_only_work_that_lands_from_an_agent_that_is_heard_is_asked_for_one(box):
    box.agent("claude")
    box.agent("silent")
    box.commit({"a": "a"}, "feat: add a\n\nA body")
    box.commit({"b": "b"}, "chore: read @secrets")

    def brief(*args):
        return box.mux("show", box.add(*args), "--brief").stdout

    asked = brief("/api/login is slow")
    assert "<commit-message>" in asked and "\n> feat: add a\n> Start the project\n" in asked
    assert "@" not in asked
    for args in (["/review now"], ["-a", "silent", "Fix it"], ["--read-only", "Explain it"]):
        assert "<commit-message>" not in brief(*args)
