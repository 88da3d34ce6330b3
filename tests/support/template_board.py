"""Makes a new SQLite board by copying an empty one, since the migrations take 60 ms each time."""

import contextlib
import os
import shutil

from mux.db.migrations import MIGRATIONS
from mux.db.sqlite import BACKUPS, Sqlite

_CREATE = Sqlite._create


def copying(template):
    """A replacement for `Sqlite._create`. The template is made now, if it is not there."""
    Sqlite(template).close()
    migrations = dict(MIGRATIONS)

    def create(db):
        leftovers = [*db.folder.glob(f"{db.path.name}-*"), *db.folder.glob(BACKUPS)]
        if leftovers or migrations != MIGRATIONS:
            return _CREATE(db)
        draft = shutil.copy(template, db.folder / f".new-{os.urandom(4).hex()}")
        with contextlib.suppress(FileExistsError):
            os.link(draft, db.path)
        return draft.unlink()

    return create
