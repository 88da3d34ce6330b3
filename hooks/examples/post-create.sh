#!/bin/sh
# post_create: give the task's dev server a port and a Compose project of its own.
set -eu
file=.env.local
git check-ignore -q "$file" || { echo "$file must be in .gitignore" >&2; exit 1; }
kept=$(grep -sv -e '^PORT=' -e '^COMPOSE_PROJECT_NAME=' "$file" || true)
rm -f "$file" # It may be a link to a file that other checkouts share.
umask 077
printf '%s\n' "$kept" "PORT=$MUX_PORT" "COMPOSE_PROJECT_NAME=mux-$MUX_PORT" >"$file"
