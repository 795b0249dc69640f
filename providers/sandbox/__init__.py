"""The `workspace` permission level, built on each agent's own sandbox."""
