import pytest

from mux.util import globs


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("src/api/**", "src/api/users.py", True),
        ("src/api", "./SRC/api/v1/*.py", True),
        ("src/", "src/*.py", True),
        ("*.py", "src/app.py", True),
        ("src/**/test_*.py", "src/a/b/*_io.py", True),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
        (".", "docs", True),
        ("src/api/**", "src/web/**", False),
        ("src", "docs", False),
        ("src/api", "src/api2", False),
        ("src/*.py", "src/*.js", False),
        ("src/*.py", "src/deep/a.py", False),
        ("**/*.py", "README.md", False),
    ],
)
def test_overlap_of_globs(one, other, expected):
    assert globs.overlap([one], [other]) == globs.overlap([other], [one]) == expected
