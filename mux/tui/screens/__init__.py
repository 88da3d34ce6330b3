"""The main screen. It runs actions through a callback, and imports no handler."""
