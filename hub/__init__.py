"""Assembly: a home folder, its config, and the server around the actors."""
