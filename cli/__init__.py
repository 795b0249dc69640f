"""The `threadpost` command: a thin client of the hub. What is slow to import is imported late."""
