"""Where a store is: on this machine, or behind a server."""

import ipaddress
from typing import TypeGuard

from wellworn.errors import InvalidInput


def is_server(db: object) -> TypeGuard[str]:
    return isinstance(db, str) and db.lower().startswith(("http://", "https://"))


def refuse_server(db: object, call: str) -> None:
    """For a call that needs the store itself."""
    if is_server(db):
        raise InvalidInput(
            f"{call} cannot work through a server. "
            "Run it where the store is, with the store's path or postgresql:// URL."
        )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
