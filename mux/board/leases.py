"""When a machine counts as lost. Only PostgreSQL is ever asked this."""

_SERVER_BEGAN = "extract(epoch FROM pg_postmaster_start_time())"
HAS_ENDED = f"greatest(heard_at, {_SERVER_BEGAN}) + lease < mux_now()"
"""The time in which the server was down counts against nobody."""
LOST = f"SELECT name FROM machines WHERE {HAS_ENDED}"
