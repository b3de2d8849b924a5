"""The attributes that the built-in patterns give, for other extractors to share."""

from wellworn.facts.extractor.patterns import attributes

#: Each name, and whether it holds one value at a time.
ATTRIBUTES = attributes()
