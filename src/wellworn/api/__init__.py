"""What can be asked of a memory and what it answers: a request type for each verb.

The facade, the HTTP routes, the MCP tools and the command all take their arguments, defaults and
help from these types. Nothing here imports NumPy or touches a store.
"""
