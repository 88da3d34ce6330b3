"""Subtasks and teams: delegating work, and merging it into the parent's worktree."""
