"""How work leaves a worktree: merge, discard and undo."""
