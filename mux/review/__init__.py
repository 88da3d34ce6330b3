"""Reviews of a task's work, by the user and by agents."""
