"""Puts the blocks of a build file that are about tests into another version of that file.

Such a file is a program, so it is read by its indentation alone.
"""

import os
import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from fnmatch import fnmatch

OF_TESTS = re.compile(
    r"(?<![a-z])(pre|post|py|unit|php|vi|c|nex|doc)?(tests?|specs?)(?![a-z])"
    r"|\b(jest|mocha|ava|tap|karma|jasmine|rspec|tox|nox|cypress|playwright|coverage)\b",
    re.IGNORECASE,
)
_WITH_RULES = ("*akefile", "*.mk", "[Jj]ustfile")
_BLOCKS = {
    "build.gradle*": (r"\s*(tasks\.)?(test\b|(withType|named)\W+[tT]est\b)", ""),
    "pom.xml": (r"\s*<(plugin|skip\w+|maven\.test\.[\w.]+)>", r"surefire|failsafe|<skip|<maven"),
    "mix.exs": (r'\s*"?test[\w.]*"?:', ""),
    "vite.config.*": (r"\s*test\s*:", ""),
}
"""By file name, how a block about tests begins and what it must hold."""
_CLOSING = re.compile(r"\s*([\])}]|</|end\b)")
_NAME = re.compile(r"(?:export |override |task )?:?([^\s:=+?]*)")
_VARIABLE = re.compile(r"(?:\$[({]|\{\{ *)(\w+)")
_COMPILERS = {"CC", "CXX", "LD"}


def is_build_file(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in (*_WITH_RULES, *_BLOCKS))


def with_test_blocks(name: str, own: bytes, other: bytes) -> bytes | None:
    """The file `own` with the blocks about tests of `other`. None if they agree on those."""
    texts = os.fsdecode(own), os.fsdecode(other)
    head, is_about_tests = _reader_of(name, texts)
    ours, theirs = ([*_pieces(text, head, is_about_tests)] for text in texts)
    if [each for each in ours if each[0]] == [each for each in theirs if each[0]]:
        return None
    kept: list[str] = []
    for _, *span in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        kept += (text for is_test, text in ours[span[0] : span[1]] if not is_test)
        kept += (text for is_test, text in theirs[span[2] : span[3]] if is_test)
    return os.fsencode("".join(kept))


def _reader_of(name: str, texts: tuple[str, str]) -> tuple[str, Callable[[str], object]]:
    """How a block begins, and a function that says whether one is about tests."""
    for pattern, (head, holds) in _BLOCKS.items():
        if fnmatch(name, pattern):
            return head, re.compile(holds).search
    head, names = r"[^\s#]", set[str]()
    for is_test, block in (each for text in texts for each in _pieces(text, head, OF_TESTS.search)):
        recipe = (line for line in block.split("\n")[1:] if OF_TESTS.search(line))
        used = (set(_VARIABLE.findall(line)) for line in recipe)
        names.update([_name_of(block)] * is_test, *(each for each in used if not each & _COMPILERS))
    return head, lambda block: _name_of(block) in names


def _name_of(block: str) -> str:
    """The name of a rule or a variable."""
    found = _NAME.match(block)
    return found[1] if found else ""


def _pieces(
    text: str, head: str, is_about_tests: Callable[[str], object]
) -> Iterator[tuple[bool, str]]:
    """Each block about tests, and each other line. A block is a line and those indented below."""
    lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []
    start = 0
    while start < len(lines):
        end = _end_of_block(lines, start) if re.match(head, lines[start]) else start
        block = "".join(lines[start:end])
        is_test = bool(block and is_about_tests(block))
        yield is_test, block if is_test else lines[start]
        start = end if is_test else start + 1


def _end_of_block(lines: list[str], start: int) -> int:
    def depth(line: str) -> int:
        return len(line) - len(line.lstrip())

    end = start + 1
    for number, line in enumerate(lines[end:], end):
        if not line.strip():
            continue
        if depth(line) <= depth(lines[start]):
            closes = depth(line) == depth(lines[start]) and _CLOSING.match(line)
            return number + 1 if closes else end
        end = number + 1
    return end
