"""Reduces Markdown to what a reader sees of it on GitHub, so that no agent is told more."""

import re
from typing import Any

from markdown_it import MarkdownIt

from mux.util.text import plain, without_invisible

_GONE = "\0"
_CODE_SPAN = r"(?P<code>(?<![\\`])(?P<ticks>`++).+?(?<!`)(?P=ticks)(?!`))"
_UNSHOWN_HTML = r"<!--.*?-->|<\?.*?\?>|<!\[CDATA\[.*?\]\]>|<![A-Za-z][^>]*+>"
_VALUE = r"""(?:"[^"]*+"|'[^']*+'|[^\s"'=<>`]++)"""
_TAG = rf"<(?P<tag>[A-Za-z][\w-]*+)(?P<attributes>(?:\s++[\w:.-]++(?:\s*+=\s*+{_VALUE})?)++)\s*+/?>"
_TARGET = r"""\((?P<target>[^\s()]*+)(?:\s++(?:"[^"]*+"|'[^']*+'|\([^()]*+\)))?\s*+\)"""
_LINK = rf"(?:(?P<image>!)\[[^\]]*+)?\]{_TARGET}"
_IN_TEXT = re.compile("|".join([_CODE_SPAN, _UNSHOWN_HTML, _TAG, _LINK]), re.DOTALL)
_IN_HTML = re.compile(f"{_UNSHOWN_HTML}|{_TAG}", re.DOTALL)
_ADDRESS = re.compile(r"""\s(?:src|href)=(?:"[^\s"]*+"|'[^\s']*+')""")


def as_shown(text: str) -> str:
    """Drop invisible characters, comments, HTML attributes, alt texts and link titles.

    Code keeps all that it holds, and a link or an image keeps its address.
    """
    text = without_invisible(plain(text))
    lines, found = text.split("\n"), dict[str, Any]()
    tokens = MarkdownIt("commonmark").disable("inline").parse(text, found)
    shown, end = list(lines), len(lines)
    for token in tokens:
        if token.map and token.type in ("inline", "html_block"):
            start, stop = token.map
            pattern = _IN_TEXT if token.type == "inline" else _IN_HTML
            block = pattern.sub(_visible_part, "\n".join(lines[start:stop]))
            if pattern is _IN_HTML and "<!--" in block:  # A comment with no end hides the rest.
                block, end = block.partition("<!--")[0], min(end, stop)
            shown[start:stop] = [block, *[_GONE] * (stop - start - 1)]
    definitions = found.get("references", {})
    for definition in (*definitions.values(), *found.get("duplicate_refs", [])):
        start, stop = definition["map"]
        shown[start:stop] = [_GONE] * (stop - start)
    used = set(re.findall(r"\[([^\[\]]+)\]", "\n".join(shown[:end]).upper()))
    for label in used & definitions.keys():
        shown[definitions[label]["map"][0]] = f"[{label.lower()}]: {definitions[label]['href']}"
    return "\n".join(line for line in shown[:end] if line != _GONE).strip()


def _visible_part(found: re.Match[str]) -> str:
    parts = found.groupdict()
    if parts.get("code"):
        return found[0]
    if parts["tag"]:
        return f"<{parts['tag']}{''.join(_ADDRESS.findall(parts['attributes']))}>"
    if parts.get("target") is not None:
        return f"{'![' if parts['image'] else ''}]({parts['target']})"
    return ""
