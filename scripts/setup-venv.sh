#!/bin/sh
# Usage: setup-venv.sh run|dev
# Install mux into .venv, with the development tools for "dev". Set PYTHON to choose the interpreter.
set -eu
cd "$(dirname "$0")/.."

case ${1:-} in
    run) target=. ;;
    dev) target='.[dev]' ;;
    *) echo "usage: $0 run|dev" >&2 && exit 2 ;;
esac

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

new_enough() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

find_python() {
    if [ -n "${PYTHON:-}" ]; then
        set -- "$PYTHON"
    else
        set -- python3 python3.14 python3.13 python3.12 python3.11 python
    fi
    for candidate; do
        new_enough "$candidate" && echo "$candidate" && return
    done
    return 1
}

# A venv holds absolute paths, so the folder is part of what makes it current.
fingerprint=$(pwd -P && cksum <pyproject.toml)
is_current() { [ "$(cat ".venv/installed-$1" 2>/dev/null)" = "$fingerprint" ]; }

if new_enough .venv/bin/python && { is_current dev || is_current "$1"; }; then
    exit 0
fi

if ! { new_enough .venv/bin/python && .venv/bin/pip --version >/dev/null 2>&1; }; then
    python=$(find_python) || fail "mux needs Python 3.11 or newer, and none was found. Install it:" \
        "  Debian, Ubuntu: sudo apt-get install python3 python3-venv" \
        "  Fedora:         sudo dnf install python3" \
        "  macOS:          brew install python" \
        "or name one: make PYTHON=/path/to/python3.11"
    if ! "$python" -c 'import ensurepip, venv' 2>/dev/null; then
        version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
        fail "$python has no working venv module. On Debian and Ubuntu, run:" \
            "  sudo apt-get install python$version-venv"
    fi
    "$python" -m venv --clear .venv
fi

echo "Installing mux into .venv ..." >&2
rm -f .venv/installed-run .venv/installed-dev
.venv/bin/python -m pip install --quiet --disable-pip-version-check --editable "$target"
echo "$fingerprint" >".venv/installed-$1"
