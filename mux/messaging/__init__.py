"""The outbox, and safe delivery to an agent's input box."""
