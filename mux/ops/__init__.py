"""The journal of operations, which serves crash recovery and undo, and the locks."""
