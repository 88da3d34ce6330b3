"""The stand-in agent's own process. It imports only the standard library, to start quickly."""
