"""The one driver for every agent that speaks ACP."""
