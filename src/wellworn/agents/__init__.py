"""What agents learn about themselves: track records, reflections, goals and routing."""
