"""`sim2real report`: a page on one run, or on many."""
