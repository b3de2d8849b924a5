"""The write path: messages, episodes, feedback, corrections and erasure."""
