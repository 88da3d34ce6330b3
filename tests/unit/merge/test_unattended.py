import pytest

from mux.config.schema import PROTECTED
from mux.util import globs


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        *((path, True) for path in (".mux.toml", ".claude/settings.json", "pkg/claude.md")),
        *((path, True) for path in (".husky/pre-commit", "hooks/signal.sh", ".gitlab-ci.yml")),
        *((path, False) for path in ("src/hooks/useThing.ts", "docs/claude.py", "**", "*")),
    ],
)
def test_the_default_protected_paths(path, expected):
    assert globs.matching(PROTECTED, [path]) == [path] * expected
