"""Deterministic simulation of conversations between threads, for tests."""
