"""Looking after a home from outside its hub: checks, installs and backups."""
