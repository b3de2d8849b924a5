"""Score each task, then learn from it: one runner, and adapters for several data sets."""
