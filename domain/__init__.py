"""The vocabulary and the rules of Threadpost. Nothing here does I/O."""
