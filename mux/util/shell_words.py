"""Reads a shell command for the programs and paths that it names. Nothing is run.

This is no full parser. It knows the usual ways to write a command.
"""

import re
import shlex
from collections.abc import Iterator, Mapping
from string import Template

_OPERATORS = set("();|&\n`")
_PREFIXES = {"!", "{", "do", "elif", "else", "env", "exec", "if", "nice", "then", "time"}
_ASSIGNMENT = re.compile(r"\w+=")


def commands(text: str, env: Mapping[str, str]) -> Iterator[list[str]]:
    """The words of each simple command, with `~` and the variables of `env` filled in."""
    for line in text.replace("\\\n", " ").splitlines():
        words: list[str] = []
        for token in _tokens(line):
            if token and _OPERATORS.issuperset(token):
                yield words
                words = []
            else:
                word = re.sub(r"(^|[=:])~(?=/)", r"\1${HOME}", token)
                words.append(Template(word).safe_substitute(env))
        yield words


def program_of(words: list[str]) -> str | None:
    """The program that a simple command runs, past its assignments and an `env`."""
    for previous, word in zip(["", *words], words, strict=False):
        is_option = word.startswith("-") or previous == "-u"
        if not (is_option or word in _PREFIXES or _ASSIGNMENT.match(word)):
            return word
    return None


def paths(text: str, env: Mapping[str, str]) -> Iterator[str]:
    """Every possible path: words, the parts of a `PATH=`, and the words of an `sh -c`."""
    for words in commands(text, env):
        for word in words:
            yield from dict.fromkeys(
                filter(None, [word, *re.split(r"[=:]", word), *re.split(r"""[\s=:;'"@]""", word)])
            )


def _tokens(line: str) -> list[str]:
    if line.lstrip().startswith("#"):
        return []
    lexer = shlex.shlex(line, posix=True, punctuation_chars="();|&`")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:  # A quotation that goes on in the next line.
        return line.split()
