"""Learning from work: one reading of a step, and the lessons, outcomes and skills built on it."""
