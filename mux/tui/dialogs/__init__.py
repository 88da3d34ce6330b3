"""The modal screens. Each reports to its caller through a result or a callback."""
