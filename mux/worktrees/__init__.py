"""Create, snapshot, trash and restore the worktrees of tasks."""
