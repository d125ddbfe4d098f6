"""Train a perception stage on randomized renders, and adapt it to real images."""
