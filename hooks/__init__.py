"""Scripts that run inside an agent's pane. They are installed as `mux.hooks`."""
