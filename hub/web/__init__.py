"""The hub over HTTP: its server, the operator's API, and the console."""
