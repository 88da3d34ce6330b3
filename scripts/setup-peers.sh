#!/bin/sh
# Install the two programs that the benchmarks run beside mux, each under .tools/NAME.
set -eu
cd "$(dirname "$0")/.."

has() { [ "$(cat ".tools/$1/installed" 2>/dev/null)" = "$2" ]; }

version=4.4.3
if ! command -v npm >/dev/null 2>&1; then
    echo "npm is missing, so the benchmarks will run without ccmanager." >&2
elif ! has ccmanager $version; then
    echo "Installing ccmanager $version into .tools/ccmanager ..." >&2
    mkdir -p .tools/ccmanager
    # The binary alone: the package `ccmanager` would keep a Node.js process in front of it.
    platform=$(node -p 'process.platform + "-" + process.arch')
    npm install --prefix .tools/ccmanager --save-exact --no-audit --no-fund --loglevel error \
        "@kodaikabasawa/ccmanager-$platform@$version" >&2
    echo $version >.tools/ccmanager/installed
fi

version=0.8.0
if ! has lazyagent $version; then
    echo "Installing lazyagent $version into .tools/lazyagent ..." >&2
    .venv/bin/python -m venv --clear "$(mkdir -p .tools && cd .tools && pwd -P)/lazyagent"
    .tools/lazyagent/bin/python -m pip install --quiet --disable-pip-version-check \
        "lazyagent==$version" >&2
    echo $version >.tools/lazyagent/installed
fi
