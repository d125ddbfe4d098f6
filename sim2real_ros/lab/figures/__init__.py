"""Statistics and HTML pages that several commands share."""
