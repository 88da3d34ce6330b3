#!/bin/sh
# Install the Claude Code CLI that the tests drive against a mock model, under .tools/claude.
set -eu
cd "$(dirname "$0")/.."

# Pinned, because the tests read this version's screens and hook payloads.
version=2.1.358
package=@anthropic-ai/claude-code
prefix=.tools/claude

# A home of its own keeps even this call away from the user's Claude Code settings.
is_installed() {
    found=$(env -i PATH="$PATH" HOME="$PWD/$prefix" "$prefix/node_modules/.bin/claude" --version \
        2>/dev/null) && [ "${found%% *}" = "$version" ]
}

is_installed && exit 0

if ! command -v npm >/dev/null 2>&1; then
    echo "npm is missing, so the tests that drive the real Claude Code CLI will be skipped." >&2
    exit 0
fi

echo "Installing Claude Code $version into $prefix ..." >&2
mkdir -p "$prefix"
npm install --prefix "$prefix" --save-exact --no-audit --no-fund --loglevel error \
    "$package@$version" >&2

is_installed || {
    echo "Claude Code was installed but does not run. It needs Node.js 18 or newer, and npm must" >&2
    echo "allow its optional dependencies and its install script. To run that script yourself:" >&2
    echo "  node $prefix/node_modules/$package/install.cjs" >&2
    exit 1
}
