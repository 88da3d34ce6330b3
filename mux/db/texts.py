"""The texts that a search looks through, and their FTS5 index.

The index holds trigrams, so it finds any part of a word, in any script. A term of fewer than three
characters has no trigram, and is looked for in the texts themselves. On PostgreSQL all terms are.
"""

import time
from collections.abc import Collection, Sequence
from functools import partial

from mux.db.database import Database, placeholders
from mux.db.table import decode
from mux.model import Hit, Kind
from mux.util.text import searchable

MAX_TEXT_CHARS, MAX_TASK_CHARS, MAX_TOTAL_CHARS = 64_000, 500_000, 20_000_000
"""Limits on stored agent output, in characters. The oldest is deleted first."""
TRIGRAM = 3
_OUTPUT = (Kind.ANSWER, Kind.SCREEN)
_IS_OUTPUT = "kind IN ('answer', 'screen')"
_JOINED = "text_index JOIN texts ON texts.id = text_index.rowid"


class Texts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def put(self, kind: Kind, key: object, text: str, task_id: int | None = None) -> None:
        """Make a text searchable, in place of an earlier one of that kind and key."""
        text = searchable(text).strip()
        if kind in _OUTPUT and len(text) > MAX_TEXT_CHARS:
            half = MAX_TEXT_CHARS // 2 - 2
            text = f"{text[:half]}\n…\n{text[-half:]}"
        with self._db.transaction():
            self.remove(kind, key)
            if not text:
                return
            ((row_id,),) = self._db.query(
                "INSERT INTO texts (task_id, kind, key, at, size) VALUES (?, ?, ?, ?, ?)"
                " RETURNING id",
                (task_id, kind, str(key), time.time(), len(text)),
            )
            self._db.query("INSERT INTO text_index (rowid, text) VALUES (?, ?)", (row_id, text))
            if kind in _OUTPUT:
                self._trim(MAX_TASK_CHARS, f"{_IS_OUTPUT} AND task_id = ?", task_id)
                self._trim(MAX_TOTAL_CHARS, _IS_OUTPUT)

    def add_screen(self, task_id: int, screen: str) -> None:
        """Add the lines not seen on the task's earlier screens. The caller must hide secrets."""
        lines = (" ".join(line.split()) for line in searchable(screen).splitlines())
        worded = dict.fromkeys(line for line in lines if any(map(str.isalnum, line)))
        known = set("\n".join(self.of_task(task_id, Kind.SCREEN)).splitlines())
        if fresh := [line for line in worded if line not in known]:
            # In parts, so that a long screen is kept whole and a hit ranks by its own surroundings.
            with self._db.transaction():
                for start in range(0, len(fresh), 100):
                    key, part = f"{task_id} {time.time()} {start}", fresh[start : start + 100]
                    self.put(Kind.SCREEN, key, "\n".join(part), task_id)

    def remove(self, kind: Kind, key: object) -> None:
        self._delete("kind = ? AND key = ?", kind, str(key))

    def remove_task(self, task_id: int) -> None:
        self._delete("task_id = ?", task_id)

    def forget_output(self, task_id: int) -> int:
        """Remove a task's answers and screens, from the board's files too. Returns how many."""
        with self._db.secure_delete():
            return self._delete(f"{_IS_OUTPUT} AND task_id = ?", task_id)

    def of_task(self, task_id: int, kind: Kind) -> list[str]:
        sql = f"SELECT text FROM {_JOINED} WHERE task_id = ? AND kind = ? ORDER BY texts.id"
        return [row[0] for row in self._db.query(sql, (task_id, kind))]

    def matching(
        self,
        terms: Sequence[str],
        *,
        every: bool,
        task_id: int | None,
        kinds: Collection[Kind],
        limit: int,
    ) -> list[Hit]:
        """The texts that hold every term, or any: the best first, and then the newest."""
        short = [term for term in terms if len(term) < TRIGRAM or not self._db.has_text_index]
        long = ['"' + term.replace('"', '""') + '"' for term in terms if term not in short]
        if long and short and not every:  # FTS5 allows no MATCH within an OR.
            find = partial(self.matching, every=False, task_id=task_id, kinds=kinds, limit=limit)
            both = find([term for term in terms if term not in short]) + find(short)
            return list(dict.fromkeys(both))[:limit]
        where = ["text_index MATCH ?"] if long else []
        values: list[object] = [(" AND " if every else " OR ").join(long)] if long else []
        scans = []
        for term in short:
            if not self._db.has_text_index:
                scans.append("text ~ ?")
                values.append("".join(map(_in_any_case, term)))
                continue
            cases = {term, term.lower(), term.upper(), term.title(), term.title().swapcase()}
            scans.append(f"({' OR '.join(['instr(text, ?)'] * len(cases))})")
            values += cases
        where += [f"({(' AND ' if every else ' OR ').join(scans)})"] if scans else []
        if task_id is not None:
            where.append("task_id = ?")
            values.append(task_id)
        if kinds:
            where.append(f"kind IN ({placeholders(kinds)})")
            values += kinds
        order = "rank, texts.id DESC" if long else "text_index.rowid DESC"
        with self._db.transaction(write=False):
            # Sorting the ids alone keeps the long texts out of the sorter.
            sql = f"SELECT texts.id FROM {_JOINED} WHERE {' AND '.join(where)} ORDER BY {order}"
            found = self._db.query(f"{sql} LIMIT ?", [*values, limit])
            return [self._hit(row_id) for (row_id,) in found]

    def _hit(self, row_id: int) -> Hit:
        rows = self._db.query(
            f"SELECT texts.id, kind, at, task_id, title, agent, state, text FROM {_JOINED}"
            " LEFT JOIN tasks ON tasks.id = task_id WHERE texts.id = ?",
            (row_id,),
        )
        return decode(self._db, Hit, rows)[0]

    def _trim(self, most: int, where: str, *values: object) -> None:
        ((total,),) = self._db.query(
            f"SELECT coalesce(sum(size), 0) FROM texts WHERE {where}", values
        )
        if total > most:
            sums = f"SELECT id, sum(size) OVER (ORDER BY id DESC) AS kept FROM texts WHERE {where}"
            self._delete(
                f"id IN (SELECT id FROM ({sums}) AS sums WHERE kept > ?)", *values, most * 0.9
            )

    def _delete(self, where: str, *values: object) -> int:
        with self._db.transaction():
            gone = self._db.query(f"DELETE FROM texts WHERE {where} RETURNING id", values)
            for (row_id,) in gone:
                self._db.query("DELETE FROM text_index WHERE rowid = ?", (row_id,))
        return len(gone)


def _in_any_case(character: str) -> str:
    """A regex for the character in any case. The server's own folding depends on its locale."""
    if character.isascii() and not character.isalnum():
        return f"\\{character}"
    return f"(?:{'|'.join({character, character.lower(), character.upper()})})"
