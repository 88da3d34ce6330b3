#!/bin/sh
# post_merge: announce the commit on the desktop.
text="$MUX_TITLE landed on $MUX_BASE as $(git rev-parse --short "$MUX_COMMIT")"
if command -v notify-send >/dev/null; then
    notify-send -- mux "$text"
elif command -v osascript >/dev/null; then
    osascript -e 'on run {text_}' -e 'display notification text_ with title "mux"' -e 'end run' -- "$text"
fi
