"""Starting, stopping and talking to the agent of a task."""
