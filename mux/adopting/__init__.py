"""Making a task of work that began elsewhere: a worktree, a conversation or a pull request."""
