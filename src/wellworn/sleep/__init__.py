"""The sleep cycle and its phases: consolidation, merging and forgetting."""
