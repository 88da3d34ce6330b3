"""The code behind the actions: it opens dialogs, calls commands in a thread, shows the result.

A handler takes the screen and its state, and returns at once; slow work is spawned. The board loads
every handler before its first frame, so each imports its larger dialogs, and the commands that no
guard needs, only when it runs.
"""
