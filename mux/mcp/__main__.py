"""`python -m mux.mcp REPOSITORY SOCKET`. The supervisor starts it, and holds its stdin open."""

import logging
import socket
import sys
from pathlib import Path

from mux.commands.context import Context
from mux.errors import MuxError
from mux.mcp import http

if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.ERROR)
    try:
        http.serve(Context(Path(sys.argv[1])), socket.socket(fileno=int(sys.argv[2])))
    except MuxError as error:
        sys.exit(f"the MCP server cannot go on: {error.message}")
