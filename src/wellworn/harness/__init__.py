"""Hooks for Claude Code, and the settings that register them."""
