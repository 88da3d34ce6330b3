"""The code behind the actions: it opens dialogs, calls the core in a thread, shows the result."""
