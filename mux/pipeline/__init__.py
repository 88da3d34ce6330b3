"""From a goal to merged code: the agents that plan, review and summarise, and their loops."""
