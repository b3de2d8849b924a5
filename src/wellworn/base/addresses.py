"""Where a store is: on this machine, or behind a server."""

import ipaddress
from typing import TypeGuard


def is_server(db: object) -> TypeGuard[str]:
    return isinstance(db, str) and db.lower().startswith(("http://", "https://"))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
