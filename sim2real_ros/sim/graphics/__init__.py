"""The child process that holds OpenGL, whose failure must not end a run. Windows, videos and cameras use it."""
