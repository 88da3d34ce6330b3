"""Which board a clone uses, and moving one to a server."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mux.db import connect
from mux.db.migrations import MIGRATIONS
from mux.errors import BadInput, Busy, MuxError, NewerBoard
from mux.model import USER, Kind, Spec, State
from mux.workspace import Workspace
from tests.support.postgres import PASSWORD
from tests.support.steps import say, write
from tests.support.waiting import until


def connected(tmp_path, url, name="one"):
    (state := tmp_path / name).mkdir(exist_ok=True)
    return closing(connect.connect(state, connect.parse(url, "it")))


@pytest.mark.parametrize(
    ("text", "url", "password"),
    [
        ("postgresql://db/x", "postgresql://db/x", None),
        (" Postgres://me:p%40ss@db:5/x\n", "postgres://me@db:5/x", "p@ss"),
        ("postgresql://me:a@b/c#d?e@db/x", "postgresql://me@db/x", "a@b/c#d?e"),
        ("postgresql://db/x?password=p&sslmode=require", "postgresql://db/x?sslmode=require", "p"),
        ("postgresql://[::1]:5,db:6/x", "postgresql://[::1]:5,db:6/x", None),
        ("postgresql:///x?host=/run/pg", "postgresql:///x?host=/run/pg", None),
    ],
)
def test_the_password_is_taken_out_of_the_address(text, url, password):
    assert connect.parse(text, "it")._asdict() == {"url": url, "password": password}


@pytest.mark.parametrize(
    "toml",
    [
        'board = "{url}"',
        '\ufeffboard = "{url}"\r\n',
        "# My settings\n\n  'board'='{url}'  # Shared\n[machine]\nlease = 30",
    ],
)
def test_however_the_configuration_is_saved_it_names_the_same_board(box, database, toml):
    box.config(toml.format(url=database))
    box.add("On the server")
    assert not (box.state / "board.db").exists()
    box.config("")
    assert box.json("ls", env={"MUX_BOARD": database})[0]["title"] == "On the server"


def test_a_board_that_was_added_below_a_table_is_not_passed_over(box, database):
    box.config(f'[watchdog]\ncompact_at = 70\nboard = "{database}"')
    assert "`board` is inside a table" in box.mux("ls", code=2).stderr


def test_another_spelling_of_the_address_disturbs_no_worker(fleet):
    worker = fleet.machine("worker")
    worker.mux("worker", "--detach")
    pid = until(worker.supervisor_pid)
    worker.add("Parked", "--backlog", env={"MUX_BOARD": f"{fleet.url}?sslmode=disable"})
    without_password = {"MUX_BOARD": fleet.url.replace(f":{PASSWORD}", "")}
    worker.wait(worker.add("Work", env=without_password), status="idle")
    assert worker.supervisor_pid() == pid


def test_the_doctor_tries_the_remote(fleet):
    worker = fleet.machine("worker")
    assert "reaches the remote `origin`" in worker.mux("doctor", code=None).stdout
    worker.config('machine.remote = "orign"')
    assert "could not reach `orign`" in worker.mux("doctor", code=1).stdout


def test_no_mistake_shows_the_password(box, database):
    wrong = [
        database.replace("postgresql", "mysql"),
        database.replace("//mux", "//nobody"),
        database.replace("@", ""),
        f"{database}-missing",
        f"{database}?nonsense=1",
        f"host=127.0.0.1 password={PASSWORD}",
    ]
    said = [box.mux("ls", env={"MUX_BOARD": url}, code=None) for url in wrong]
    for toml in (f'board = ["{database}"]', f"board = {database}", f'baord = "{database}"'):
        box.config(toml)
        said.append(box.mux("add", "Work", code=None))
    box.config("")
    box.write(".mux.toml", f'board = "{database}"')
    said.append(box.mux("trust", code=None))
    for done in said:
        assert done.returncode in (1, 2)
        assert PASSWORD not in done.stdout + done.stderr, done.args


def test_a_board_keeps_to_its_repository_and_a_clone_to_its_board(box, postgres, database):
    shared = {"MUX_BOARD": database}
    box.add("On the file")
    assert box.json("ls", env=shared) == []
    assert len(box.json("ls")) == 1  # A look binds nothing.
    other = box.make_repo("other", commit=False)
    box.commit({"other.txt": ""}, cwd=other)
    assert "another repository" in box.mux("ls", cwd=other, env=shared, code=2).stderr
    box.new("--title", "Started", "-a", "shell")
    assert "mux board copy" in box.mux("ls", env=shared, code=2).stderr

    box.git("clone", "--quiet", box.repo, clone := box.root / "clone")
    box.new("--title", "Started", "-a", "shell", cwd=clone, env=shared)
    assert len(box.json("ls", cwd=clone)) == 1  # It remembers.
    second = {"MUX_BOARD": postgres.database()}
    assert "tasks of another board" in box.mux("ls", cwd=clone, env=second, code=2).stderr
    twin = shutil.copytree(clone, box.root / "twin", ignore=shutil.ignore_patterns("bell"))
    assert "another clone is at work" in box.mux("new", "-a", "shell", "A", cwd=twin, code=2).stderr


def test_a_clone_whose_record_a_power_cut_has_emptied_finds_back_to_its_board(
    box, postgres, database
):
    shared, other = {"MUX_BOARD": database}, {"MUX_BOARD": postgres.database()}
    task = box.new("--title", "Started", "-a", "shell", env=shared)
    box.power_cut()
    (box.state / connect.RECORD).write_text("")
    assert "Name it once" in box.mux("ls", code=2).stderr
    assert "tasks of another board" in box.mux("ls", env=other, code=2).stderr
    assert box.show(task, env=shared)["title"] == box.show(task)["title"] == "Started"
    assert not (box.state / connect.FILE).exists()


def test_a_database_that_has_other_tables_or_a_newer_board_is_refused(postgres, database, tmp_path):
    postgres.sql(database, "CREATE TABLE customers (name TEXT)")
    with pytest.raises(BadInput, match="not mux's"), connected(tmp_path, database):
        pass
    postgres.sql(database, "DROP TABLE customers")
    with connected(tmp_path, database):
        postgres.sql(database, "INSERT INTO migrations VALUES ('future', 0)")
    with pytest.raises(NewerBoard), connected(tmp_path, database):
        pass


def test_many_can_make_the_tables_at_once(postgres, database, tmp_path):
    def add(number):
        with connected(tmp_path, database) as board:
            return board.tasks.add(Spec(title=str(number)), State.TODO, USER).id

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(add, range(8))) == list(range(1, 9))
    assert len(postgres.sql(database, "SELECT * FROM migrations")) == len(MIGRATIONS)


def test_another_machines_write_wakes_a_screen_and_its_duty_keeps_others_out(database, tmp_path):
    with connected(tmp_path, database) as one, connected(tmp_path, database, "two") as two:
        with closing(one.listen()) as listener:
            assert listener.wait(30)  # It is listening now.
            listener.clear()
            two.events.add(None, USER, "note", "")
            assert listener.wait(30)
        with one.duty("landing", 0), pytest.raises(Busy), two.duty("landing", 0):
            pass
        with two.duty("landing", 30):
            assert two.events.cursor() == 1


@pytest.mark.parametrize("encoding", ["UTF8", "SQL_ASCII"])
def test_text_stays_text_whatever_the_databases_encoding(postgres, tmp_path, encoding):
    url = postgres.database(f"ENCODING {encoding} TEMPLATE template0")
    text = "Größe? 100% 'quoted' $1 \\ (a|b)* 日本語"
    with connected(tmp_path, url) as board:
        task = board.tasks.add(Spec(title=text, prompt="a\0b"), State.TODO, USER)
        assert (task.title, task.prompt) == (text, "a\ufffdb")
        terms = {"every": True, "task_id": None, "kinds": [Kind.PROMPT], "limit": 5}
        assert len(board.texts.matching(["GRÖßE?", "(a|b)*", "本", "\\"], **terms)) == 1
        assert board.texts.matching(["Gr.ße"], **terms) == []


def test_a_board_moves_whole_while_its_agents_work(box, postgres, database):
    agent, gate = box.agent("custom"), box.gate()
    merged = box.new(agent.on("Merged", write("a.txt"), say("A haystack with a needle.")))
    box.wait(merged, state="review")
    box.mux("merge", merged)
    working = box.new(agent.on("Working", gate, write("b.txt")))
    box.add("Later", "--after", working, "--label", "x")
    box.mux("note", "Remember this")
    box.mux("new", "Never", "-a", "shell", "--branch", "main", code=2)
    box.wait(working, status="working", changes={"files": 0, "added": 0, "removed": 0})
    before = [box.json("ls", "--all"), box.json("search", "needle"), box.json("undo", "--list")]
    log = box.mux("log").stdout
    with closing(Workspace.open(box.repo).board) as left_open:
        assert PASSWORD not in box.mux("board", "copy", database).stdout
        with pytest.raises(MuxError, match="has moved"):
            left_open.tasks.add(Spec(title="It would be lost"), State.TODO, USER)

    after = [box.json("ls", "--all"), box.json("search", "needle"), box.json("undo", "--list")]
    assert [bool(task.pop("machine")) for task in after[0]] == [True, True, False]
    assert [task.pop("machine") for task in before[0]] == [None] * 3
    assert after[0] == before[0]
    assert after[1:] == before[1:]
    assert box.mux("log").stdout.startswith(log)
    (kept,) = box.state.glob("moved-*/board.db")
    with closing(sqlite3.connect(kept)) as file:
        for table in ("tasks", "runs", "turns", "operations", "landings", "notes", "text_index"):
            counting = f"SELECT count(*) FROM {table}"
            assert postgres.sql(database, counting) == file.execute(counting).fetchall()
        ((highest,),) = file.execute("SELECT seq FROM sqlite_sequence WHERE name = 'tasks'")
    assert box.add("New") == highest + 1
    gate.open()
    until(lambda: box.show(working)["state"] == "review")
    box.mux("undo")
    assert (box.worktree(merged) / "a.txt").exists()
    assert "no board of its own" in box.mux("board", "copy", database, code=2).stderr


def test_a_move_to_a_database_in_use_changes_neither_board(box, database):
    box.git("clone", "--quiet", box.repo, clone := box.root / "clone")
    box.add("Theirs", cwd=clone, env={"MUX_BOARD": database})
    box.add("Ours")
    assert "is in use" in box.mux("board", "copy", database, code=2).stderr
    box.add("Ours too")
    assert [task["title"] for task in box.json("ls")] == ["Ours", "Ours too"]
    assert [task["title"] for task in box.json("ls", cwd=clone)] == ["Theirs"]
