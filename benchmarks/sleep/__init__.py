"""What forgetting keeps, and what sleep costs."""
