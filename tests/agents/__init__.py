"""The agents: their profiles, and the contract that each real CLI must keep."""
