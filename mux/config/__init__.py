"""Settings: their schema, the files they come from, and the user's trust in the team's file."""
