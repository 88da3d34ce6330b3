"""Turns tasks, diffs and messages into styled lines. There are no widgets here."""
