"""The command line: all the talking, none of the deciding.

Agents and scripts call it constantly, so each command imports its features when it runs.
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
