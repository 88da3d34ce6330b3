"""SQL that decides whether a machine's lease has expired. PostgreSQL only."""

_SERVER_STARTED = "extract(epoch FROM pg_postmaster_start_time())"
HAS_ENDED = f"greatest(heard_at, {_SERVER_STARTED}) + lease < mux_now()"
"""A lease restarts when the server does, so server downtime never expires it."""
LOST = f"SELECT name FROM machines WHERE {HAS_ENDED}"
