"""Read a trainer's own files into a draft of a deployment, so that nobody retypes a contract."""
