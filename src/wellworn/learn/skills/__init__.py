"""Skills: learned from episodes in sleep, audited, revised, shared and served."""
