"""SQL that decides whether a machine's lease has expired. PostgreSQL only."""

_SERVER_STARTED = "extract(epoch FROM pg_postmaster_start_time())"
LEASE_EXPIRED = f"greatest(heard_at, {_SERVER_STARTED}) + lease < mux_now()"
"""A lease restarts when the server does, so server downtime never expires it."""
LOST = f"SELECT name FROM machines WHERE {LEASE_EXPIRED}"
