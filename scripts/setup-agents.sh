#!/bin/sh
# Install the agent CLIs that the tests drive against a mock model, each under .tools/NAME.
set -eu
cd "$(dirname "$0")/.."

if ! command -v npm >/dev/null 2>&1; then
    echo "npm is missing, so the tests that drive the real agent CLIs will be skipped." >&2
    exit 0
fi

# A home of its own keeps even this call away from the user's settings.
runs() {
    env -i PATH="$PATH" HOME="$PWD/$prefix" "$prefix/node_modules/.bin/$name" --version \
        </dev/null 2>/dev/null | grep -qF "$version"
}

key() { sed -n "s/^$1 = \"\(.*\)\"\$/\1/p" "$profile"; }

# A profile pins the version whose screens, hooks and logs the tests read.
for profile in mux/agents/profiles/*.toml; do
    name=$(basename "$profile" .toml)
    prefix=.tools/$name
    version=$(key tested)
    package=$(key install)
    package=${package##* }
    [ -n "$version" ] || continue
    [ "$(cat "$prefix/installed" 2>/dev/null)" = "$version" ] && continue

    echo "Installing $package $version into $prefix ..." >&2
    mkdir -p "$prefix"
    npm install --prefix "$prefix" --save-exact --no-audit --no-fund --loglevel error \
        "$package@$version" >&2
    runs || {
        echo "$name was installed but does not run. It needs Node.js 20 or newer, and npm must" >&2
        echo "allow its optional dependencies and its install script." >&2
        exit 1
    }
    echo "$version" >"$prefix/installed"
done
