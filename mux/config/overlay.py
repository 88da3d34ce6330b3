"""Merges tables of settings."""

from typing import Any


def overlay(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """Merge tables recursively; any other value of `upper` replaces that of `lower`."""
    joined = dict(lower)
    for key, value in upper.items():
        both_tables = isinstance(value, dict) and isinstance(joined.get(key), dict)
        joined[key] = overlay(joined[key], value) if both_tables else value
    return joined
