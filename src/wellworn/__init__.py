"""Memory for AI agents that learns from what worked."""
