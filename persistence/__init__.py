"""The SQLite journal: its format, group commit, and queries."""
