#!/bin/sh
# Hands an agent's hook payload (stdin) to mux: signal.sh EVENT [REPLY]...
#
# mux copies this script into each run's folder, beside the run's spool. The payload gets a file
# of its own; one short line appended to the index publishes it and fixes its order.
#
# The first REPLY that applies is printed for the agent, from a file in the run's folder:
#   restate       the task, every time
#   remind        the task, once after a compaction
#   halt          an order to end the turn, once, while the watchdog wants to compact
#   compact       the same, for a hook that compacts by itself instead of ending the turn
#   steer         messages for the working agent, once
#   status-line   the user's own status line command, run on the same payload
#
# It always exits 0, since any other code can block the agent's prompt.

run=${0%/*}
name=$$
while [ -e "$run/spool/$name" ]; do name=${name}_; done
payload=$run/spool/$name
event=$1
shift

{ cat >"$payload"; } 2>/dev/null || exit 0
exec 3<"$payload"

# Claim a one-time reply file, which lies where a sandbox can write. A subagent's events must not
# claim the main agent's reply.
take() {
    [ -e "$run/$1" ] && ! grep -Eq '"agent(_id|Id)":' "$payload" &&
        mv "$run/$1" "$run/$1.taken" 2>/dev/null
}

steer() {
    for offer in "$run"/steer/*.offer; do
        offer=steer/${offer##*/}
        take "$offer" && cat "$run/$offer.taken" && return
    done
    return 1
}

for reply; do
    case $reply in
    restate) cat "$run/restate" 2>/dev/null ;;
    remind) take spool/remind && cat "$run/restate" ;;
    steer) steer ;;
    compact) take spool/halt && cat "$run/spool/halt.taken" ;;
    # No event may follow a stop.
    halt) take spool/halt && cat "$run/spool/halt.taken" && event=Halted ;;
    *) false ;;
    esac && break
done

echo "$event $name" >>"$run/spool/index"
# Wake the supervisor, unless it has said that this event can wait. Read-write never blocks.
bell=$run/../../../bell quiet=
if [ -f "$run/quiet" ]; then read -r quiet 2>/dev/null <"$run/quiet"; fi
case " $quiet " in
*" $event "*) ;;
*) if [ -p "$bell" ]; then echo 1<>"$bell"; fi ;;
esac

if [ "$1" = status-line ] && [ -e "$run/status-line" ]; then
    "$(command -v bash || echo sh)" "$run/status-line" <&3
fi
exit 0
