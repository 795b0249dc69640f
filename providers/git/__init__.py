"""Projects, worktrees and branches, through git."""
