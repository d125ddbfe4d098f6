"""Run logs: what a cycle records, and how it is written, read and replayed."""
