#!/bin/sh
# pre_remove: stop the containers of the Compose project that post-create.sh named.
if command -v docker >/dev/null; then
    docker compose --project-name "mux-$MUX_PORT" down
fi
