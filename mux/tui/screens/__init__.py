"""The main screen. It runs the actions of its keymap, and imports no handler."""
