"""Reading a task's work: its files, what has been seen, comments, and dropping a file."""
