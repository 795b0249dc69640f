"""The actors: a supervisor that decides, and an actor for each thread whose agent runs."""
