"""Usage: main.py FOLDER [AGENT_ARGUMENTS], where FOLDER holds the scenario and takes the log."""

import sys
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[3]))

from tests.support.player.agent import Agent
from tests.support.player.scenario import Scenario

folder = Path(sys.argv[1])
try:
    Agent(Scenario(folder), sys.argv[2:]).run()
except Exception:
    # To mux this would look like any agent's exit, so the box reads the file and fails the test.
    (folder / "crash.log").write_text(traceback.format_exc())
    raise
