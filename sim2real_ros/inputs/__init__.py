"""The edge where users' files become typed values, or a clear error."""
