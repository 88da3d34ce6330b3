#!/bin/sh
# Hands an agent's hook payload (stdin) to mux: signal.sh EVENT [REPLY]
#
# mux copies this script into each run's folder, beside the run's spool. The payload gets a file
# of its own; one short line appended to the index publishes it and fixes its order.
#
# REPLY is a file of that folder to answer the agent with:
#   restate       printed every time
#   halt          printed once, while the watchdog wants a stop at this tool boundary
#   status-line   the user's own status line command, run on the same payload
#
# It always exits 0, since any other code can block the agent's prompt.

run=${0%/*}
name=$$
while [ -e "$run/spool/$name" ]; do name=${name}_; done
payload=$run/spool/$name
event=$1

{ cat >"$payload"; } 2>/dev/null || exit 0
exec 3<"$payload"

case $2 in
restate)
    cat "$run/restate" 2>/dev/null
    ;;
halt)
    # A subagent's boundary is not the agent's. No event follows a stop, so this line records it.
    if [ -e "$run/halt" ] && ! grep -q '"agent_id":' "$payload" &&
        mv "$run/halt" "$run/halted" 2>/dev/null; then
        cat "$run/halted"
        event=Halted
    fi
    ;;
esac

echo "$event $name" >>"$run/spool/index"
bell=$run/../../../bell
if [ -p "$bell" ]; then echo 1<>"$bell"; fi # Opened to read as well, so that it never blocks.

if [ "$2" = status-line ] && [ -e "$run/status-line" ]; then
    "$(command -v bash || echo sh)" "$run/status-line" <&3
fi
exit 0
