"""`threadpost run`: an agent's own terminal interface as a thread.

The command becomes the agent, so the terminal, signals and exit status are the agent's own. It
first forks a companion, which lives as long as the agent does:

    agent ──hooks──▶ companion ──what happened──▶ hub
      │   ◀──rings──           ◀──mail waits────   ▲
      └──────────────── thread_inbox ──────────────┘
"""
