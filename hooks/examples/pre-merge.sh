#!/bin/sh
# pre_merge: refuse work that adds a line with "DO NOT MERGE".
set -eu
changes=$(git diff --no-color --no-ext-diff "$MUX_BASE_SHA" "$MUX_COMMIT")
if printf '%s\n' "$changes" | grep '^+.*DO NOT MERGE'; then
    echo "Task $MUX_TASK adds the lines above." >&2
    exit 1
fi
