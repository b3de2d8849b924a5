"""The inspector: pages on which a person sees and corrects what memory believes."""
