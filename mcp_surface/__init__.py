"""The tools that agents call. Only `server` imports the MCP SDK, which is slow to load."""
