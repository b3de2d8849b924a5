"""How well rules are recognised, kept current and recalled."""
