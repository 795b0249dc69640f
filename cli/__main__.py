"""`python -m threadpost.cli`."""

from threadpost.cli.main import main

main()
