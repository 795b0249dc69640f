"""What runs a turn, and the workspaces that it runs in."""
