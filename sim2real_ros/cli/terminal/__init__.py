"""How commands print, and read keys."""
