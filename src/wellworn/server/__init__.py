"""The HTTP service. Only `keys` and `audit` can be imported without the `server` extra."""
