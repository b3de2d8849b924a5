"""The HTTP service, and its options. Every other module here needs the `server` extra."""

from dataclasses import dataclass

from wellworn.base.checks import is_loopback

MAX_NESTING = 40
MAX_BATCH = 1_000
MAX_PAGE = 1_000


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    allowed_hosts: tuple[str, ...] = ()
    """Names under which the server is reached, besides its own address."""
    rate: float = 200
    """Requests a second for each key, on this server, with bursts of twice that."""
    worker: bool = True

    @property
    def is_local(self) -> bool:
        """Whether only this machine can reach it. Another name means a proxy in front."""
        return is_loopback(self.host) and all(map(is_loopback, self.allowed_hosts))
