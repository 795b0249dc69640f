"""The actors: the supervisor, one for each thread, and one for each run of an agent."""
