"""An agent that asks one question after another, and takes 0.4 s to redraw after each answer."""

from tests.support.live import reach, script_agent

SCRIPT = r"""
stty raw -echo
for number in 1 2 3; do
    printf '\033[2J\033[HThis is question %s\r\n> 1. Yes\r\n  2. No\r\nEsc to cancel\r\n' $number
    dd bs=1 count=1 2>/dev/null >>$HEARD
    sleep 0.4
done
exec cat
"""


def start_slow_agent(box):
    """Returns a function that lists the keys which have answered its questions."""
    heard = script_agent(box, SCRIPT, config='[agents.mine.screen]\ndialog = "Esc to cancel"')
    reach(box, box.new("--title", "Slow"), status="waiting")
    return lambda: list(heard.read_bytes().decode())
