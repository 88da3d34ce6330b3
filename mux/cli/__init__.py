"""The command line. It parses, calls `commands` and `views`, and prints.

Agents and scripts call it constantly, so only the file of the command that is called is loaded.
`mux --help` loads them all, so each imports its use case only when it runs.
"""

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    # Importing makes many objects and no garbage. Looking for it costs a tenth of the start-up.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    from mux.cli.entry import run

    run()
