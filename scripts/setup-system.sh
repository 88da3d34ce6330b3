#!/bin/sh
# Make sure that git and tmux are new enough. Install them where that takes no password;
# otherwise name the command that does.
set -eu

have() { command -v "$1" >/dev/null 2>&1; }

# Usage: at_least MAJOR MINOR TEXT, where TEXT is like "git version 2.39.5" or "tmux next-3.4".
at_least() {
    case $3 in
        *master* | *openbsd*) return 0 ;; # These tmux builds do not give tmux's own number.
        *[0-9].[0-9]*) ;;
        *) return 1 ;;
    esac
    number=${3#"${3%%[0-9]*}"}
    major=${number%%[!0-9]*}
    minor=${number#*.}
    minor=${minor%%[!0-9]*}
    [ "$major" -gt "$1" ] || { [ "$major" -eq "$1" ] && [ "$minor" -ge "$2" ]; }
}

# Usage: check PROGRAM VERSION_FLAG MAJOR MINOR. Adds to $wanted and $problems.
check() {
    found=$("$1" "$2" 2>/dev/null) || found=
    at_least "$3" "$4" "$found" && return
    wanted="$wanted $1"
    problems="$problems${problems:+
}mux needs $1 $3.$4 or newer; found ${found:-none}."
}

check_all() {
    wanted='' problems=''
    check git --version 2 38
    check tmux -V 3 2
}

# Usage: install_command SUDO. Prints nothing when no known package manager is here.
install_command() {
    if have apt-get; then
        echo "${1}apt-get update && ${1}apt-get install -y$wanted"
    elif have dnf; then
        echo "${1}dnf install -y --best$wanted"
    elif have pacman; then
        echo "${1}pacman -S --needed --noconfirm$wanted"
    elif have apk; then
        echo "${1}apk add --upgrade$wanted"
    elif have zypper; then
        echo "${1}zypper --non-interactive install$wanted"
    elif have brew; then
        echo "brew install$wanted"
    fi
}

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

check_all
[ -n "$wanted" ] || exit 0
echo "$problems" >&2

if [ "$(id -u)" -eq 0 ]; then sudo=''; else sudo='sudo '; fi
by_hand=$(install_command "$sudo")
case $by_hand in
    '') fail "No known package manager is here. Install$wanted, then try again." ;;
    sudo*) sudo -n true 2>/dev/null || fail "Run this, then try again:" "  $by_hand" ;;
esac

echo "Running: $by_hand" >&2
export DEBIAN_FRONTEND=noninteractive
eval "$(install_command "${sudo:+sudo -n }")" >&2 ||
    fail "That failed. Run this by hand, then try again:" "  $by_hand"

hash -r # The new program may be in another folder than the old one.
check_all
[ -z "$wanted" ] || fail "$problems" \
    "This system's packages are too old, or an older copy comes first on PATH." \
    "With Homebrew (https://brew.sh), which also runs on Linux: brew install$wanted"
