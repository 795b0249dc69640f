"""Tests of the real agents, which talk to a scripted model on loopback."""
