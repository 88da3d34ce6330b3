"""Subtasks and teams: delegating work, and collecting and reporting its results."""
