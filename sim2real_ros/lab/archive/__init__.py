"""A campaign in one file that verifies and replays anywhere."""
