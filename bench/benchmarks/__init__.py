"""One module for each benchmark. Its docstring's first line is the title, and `run(tools)` yields its rows."""
