#!/bin/sh
# Usage: test-full.sh [SETUP]... [-- PYTEST_ARGUMENT...]
# Run all tests, the slow ones too, as a user who is not root. A SETUP is one of:
#   old   The oldest that mux supports: Python 3.11, git 2.38 and tmux 3.2. The system's gh
#         and bubblewrap
#   new   Python 3.13, and the newest git, tmux, gh and bubblewrap
# The default is both. All but the system's programs comes from conda-forge, through micromamba.
set -eu
cd "$(dirname "$0")/.."
project=$PWD

setups=
while [ $# -gt 0 ] && [ "$1" != -- ]; do setups="$setups $1" && shift; done
[ $# -eq 0 ] || shift

command -v micromamba >/dev/null 2>&1 || {
    echo "micromamba is missing. Install it, or run the tests here: .venv/bin/pytest -n 3" >&2
    exit 1
}

# Root's own folders may be closed to others, so the tests run on a copy.
place=${MUX_TEST_FOLDER:-/var/tmp/mux-test-full-$(id -u)}
mkdir -p "$place"
[ -O "$place" ] && [ ! -L "$place" ] || { echo "$place is not yours" >&2 && exit 1; }
chmod 755 "$place"
[ "$(id -u)" != 0 ] || user=nobody

as_the_user() {
    home=$place/$setup/home
    # The tests of the installers must reach this machine's package index.
    for name in PIP_CERT PIP_INDEX_URL UV_DEFAULT_INDEX SSL_CERT_FILE SSL_CERT_DIR \
        REQUESTS_CA_BUNDLE HTTP_PROXY HTTPS_PROXY NO_PROXY; do
        if value=$(printenv "$name"); then set -- "$name=$value" "$@"; fi
    done
    set -- env -i HOME="$home" LANG=C.UTF-8 CI=true PATH="$place/$setup/bin:$PATH" "$@"
    if [ -n "${user:-}" ]; then runuser -u "$user" -- "$@"; else "$@"; fi
}

install_into() { micromamba create -q -y -c conda-forge --override-channels -p "$@"; }

failed=
for setup in ${setups:-old new}; do
    case $setup in
        old) packages="python=3.11 git=2.38 tmux=3.2a" ;;
        new) packages="python=3.13 git tmux gh bubblewrap" ;;
        *) echo "there is no setup $setup; there are old and new" >&2 && exit 2 ;;
    esac
    here=$place/$setup
    copy=$here/mux
    if ! grep -qsx "$packages" "$here/installed"; then
        rm -rf "$here"
        # shellcheck disable=SC2086
        install_into "$here/conda" $packages actionlint pip
        mkdir -p "$here/bin" "$here/home" "$copy"
        for program in tmux git gh bwrap actionlint; do
            [ ! -e "$here/conda/bin/$program" ] || ln -s "$here/conda/bin/$program" "$here/bin/"
        done
        if [ "$setup" = old ]; then
            # conda-forge's Python asks for a newer SQLite, and cannot load one older than this.
            install_into "$here/sqlite" sqlite=3.36
            ln -sf "$here/sqlite/lib/libsqlite3.so.0" "$here/conda/lib/"
        fi
        echo "$packages" >"$here/installed"
    fi
    find "$copy" -mindepth 1 -maxdepth 1 ! -name .venv ! -name .tools -exec rm -rf {} +
    git ls-files -z --cached --others --exclude-standard | tar -c --null -T - | tar -x -C "$copy"
    [ -e "$copy/.tools" ] || cp -RH .tools "$copy/.tools"
    (
        cd "$copy"
        PYTHON=$here/conda/bin/python sh scripts/setup-venv.sh dev
        sh scripts/setup-agents.sh
        [ -z "${user:-}" ] || chown "$(id -u)" .
        git init -q
        git fetch -q --update-shallow "$project" HEAD # One test replays the history.
        git reset -q FETCH_HEAD
        git add -A
        git diff --cached --quiet ||
            git -c user.name=mux -c user.email=mux@localhost -c commit.gpgSign=false commit -qm Copy
        [ -z "${user:-}" ] || chown -R "$user" "$copy" "$here/home"
        as_the_user sh -c 'echo "== $(id -un), $(.venv/bin/python -V), $(tmux -V), $(git version)"'
        as_the_user .venv/bin/python -c 'import sqlite3; print("== SQLite", sqlite3.sqlite_version)'
        as_the_user gh --version
        as_the_user .venv/bin/pytest "$@"
    ) || failed="$failed $setup"
done
[ -z "$failed" ] || { echo "failed:$failed" >&2 && exit 1; }
