"""Each adapter reads a data set, in the format of its publisher, as a stream of events."""
