"""What the tests share: a real hub in its own process, its clients, and a scriptable agent."""
