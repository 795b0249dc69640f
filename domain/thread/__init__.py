"""The rules of a thread's actor, which alone may change that thread's record and mailbox."""
