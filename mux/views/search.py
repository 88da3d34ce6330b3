"""Full-text search of prompts, answers, notes and screens."""

import re
import unicodedata
from collections.abc import Collection
from functools import partial
from itertools import pairwise

from mux.db.texts import TRIGRAM
from mux.errors import BadInput
from mux.model import Hit, Kind
from mux.util.text import one_line, plain
from mux.workspace import Workspace

MAX_QUERY_LENGTH, MAX_TERMS, MAX_HITS = 1000, 32, 1000
_TERM = re.compile(r'"([^"]*)"|“([^”]*)”|(\S+)')
_FILLER = re.compile(
    r"an?|the|which|who|what|when|where|why|how|is|are|was|were|do|does|did|has|have|had|of|on|in"
    r"|to|for|with|about|and|or|it|that|this|my|our|we|i|any(one)?|(agent|task)s?|touch(ed)?|worked",
    re.IGNORECASE,
)
_UNSPACED = re.compile(r"([\u3040-\u30ff\u3400-\u9fff]{2,})")
_EXCERPT, _LEAD, _CANDIDATES = 160, 40, 100


def search(
    ws: Workspace,
    query: str,
    task_id: int | None = None,
    kinds: Collection[Kind] = (),
    limit: int = 20,
) -> list[Hit]:
    """The texts that contain all the words, best first. Quotes keep a phrase together.

    If there are none and the query ends in a question mark, filler words are dropped and any of the
    remaining words may match.
    """
    terms = terms_of(query)
    if task_id is not None:
        ws.board.tasks.get(task_id)

    limit = max(1, min(limit, MAX_HITS))
    find = partial(ws.board.texts.matching, task_id=task_id, kinds=kinds)
    hits = find(terms, every=True, limit=limit)
    if not hits and (keywords := _question_keywords(terms)):
        terms, hits = keywords, find(keywords, every=True, limit=limit)
        if not hits:
            some = find(terms, every=False, limit=max(limit, _CANDIDATES))
            hits = sorted(some, key=lambda hit: -_score(terms, hit.text))[:limit]
    return [hit._replace(excerpt=_excerpt(hit.text, terms)) for hit in hits]


def terms_of(query: str) -> list[str]:
    if len(query) > MAX_QUERY_LENGTH:
        raise BadInput(f"the query is longer than {MAX_QUERY_LENGTH:,} characters", "Shorten it.")
    query = unicodedata.normalize("NFC", plain(query).replace("\ufeff", ""))
    terms = [term for parts in _TERM.findall(query) if (term := " ".join("".join(parts).split()))]
    if not terms:
        raise BadInput("there is nothing to search for", "Give some words.")
    if len(terms := list(dict.fromkeys(terms))) > MAX_TERMS:
        raise BadInput(f"the query has more than {MAX_TERMS} words", "Shorten it.")
    return terms


def pattern_of(query: str) -> re.Pattern[str]:
    """A pattern for the text that a front end should highlight in a hit."""
    terms = terms_of(query)
    return _any_of(_question_keywords(terms) or terms)


def _question_keywords(terms: list[str]) -> list[str]:
    if not terms[-1].endswith(("?", "？")):
        return []
    words: list[str] = []
    for part in (part.strip("?？,，") for term in terms for part in _UNSPACED.split(term)):
        if _UNSPACED.fullmatch(part):  # CJK has no spaces, and most words are two characters.
            words += map("".join, pairwise(part))
        elif part and not _FILLER.fullmatch(part):
            words.append(part)
    return list(dict.fromkeys(words))[:MAX_TERMS]


def _any_of(terms: Collection[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(terms, key=len, reverse=True))), re.IGNORECASE)


def _score(terms: list[str], text: str) -> int:
    text = text.lower()
    return sum(min(len(term), TRIGRAM) for term in terms if term.lower() in text)


def _excerpt(text: str, terms: list[str]) -> str:
    """An excerpt of the line that best matches the terms."""
    line = max(text.splitlines(), key=partial(_score, terms))
    found = _any_of(terms).search(line)
    start = max(0, found.start() - _LEAD) if found and len(line) > _EXCERPT else 0
    return "…" * bool(start) + one_line(line[start:], _EXCERPT)
