"""mux runs many coding agents at once, each in its own git worktree and tmux pane."""
