"""Facts that change over time, and the graph of the entities that they are about."""
