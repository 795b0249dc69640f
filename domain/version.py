"""The version, in a module of its own: reading package metadata would slow every command."""

VERSION = "0.2.0"
