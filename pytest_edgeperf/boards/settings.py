"""The settings of one board."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import SplitResult, urlsplit

from pytest_edgeperf.defaults import LOCAL
from pytest_edgeperf.errors import UsageError


@dataclass(frozen=True)
class BoardSettings:
    """Those that every board has, and as attributes too, those that a kind of board declares."""

    name: str
    url: str = "local://"
    #: More boards of the same kind, any of which can stand in for the first.
    pool: tuple[str, ...] = ()
    python: str | None = None
    workdir: str | None = None
    cache_mb: int = 4000
    lock: str | None = None
    lock_timeout: int = 1800
    link_timeout: int = 10
    reconnect_timeout: int = 120
    cooldown: int = 30
    governor: str | None = None
    #: Whether the sides of a comparison take turns. None leaves it to what the board allows.
    turns: bool | None = None
    runtimes: Mapping[str, str] = field(default_factory=dict)
    cpus: Sequence[int] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict, repr=False)
    #: The settings that kinds of board declare.
    own: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if self.url == LOCAL:
            object.__setattr__(self, "url", f"{LOCAL}://")
        for url in (self.url, *self.pool):
            if "://" not in url:
                raise UsageError(f"the url of board {self.name!r} must look like ssh://user@host")
            split_url(url)
        if self.link_timeout < 1 or min(self.cooldown, self.cache_mb, self.lock_timeout) < 0:
            raise UsageError(f"board {self.name!r} has a time or a size that is too small")

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("own", ()):
            raise AttributeError(f"no kind of board declares the setting {name!r}")
        return self.own[name]

    @property
    def scheme(self) -> str:
        return urlsplit(self.url).scheme

    def members(self, first: int = 0) -> list["BoardSettings"]:
        """The settings of each board of the pool, starting at some one of them."""
        urls = [self.url, *self.pool]
        return [replace(self, url=urls[(first + i) % len(urls)], pool=()) for i in range(len(urls))]


def split_url(url: str) -> SplitResult:
    # The URL itself stays out of these messages: it may hold a password.
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise UsageError("a board's URL has a malformed host or port") from None
    if parts.password is not None:
        raise UsageError("a board's URL must not hold a password: use a key, or password_env")
    return parts
