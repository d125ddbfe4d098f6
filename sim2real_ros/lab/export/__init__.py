"""`sim2real export`: runs as episodes for learning."""
