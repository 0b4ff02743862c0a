"""The answer to a call."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal, cast

OnOutage = Literal["allow", "deny"]

NEVER = -1


@dataclass(frozen=True, slots=True)
class LimitStatus:
    """How much is left of one of a policy's limits."""

    name: str
    limit: int
    remaining: int
    reset_ms: int


@dataclass(frozen=True, slots=True)
class Decision:
    """Whether a call may go ahead. It is true only if the call is allowed."""

    allowed: bool
    limit: int
    remaining: int
    wait_ms: int
    """If denied, how long until a retry can pass, or -1 for never."""
    reset_ms: int
    name: str
    """The limit that binds, which the numbers above describe."""
    limits: tuple[LimitStatus, ...]
    headers: Mapping[str, str]
    """HTTP headers, ready to send."""
    fallback: bool = False
    """Whether `on_outage` decided, in which case nothing is known of the limits."""

    def __bool__(self) -> bool:
        return self.allowed


FALLBACKS: Mapping[OnOutage, Decision] = {
    "allow": Decision(True, 0, 0, 0, 0, "", (), MappingProxyType({}), fallback=True),
    "deny": Decision(False, 0, 0, 1000, 0, "", (), MappingProxyType({"Retry-After": "1"}), fallback=True),
}


def parse_decision(reply: object) -> Decision:
    """Read a VERBOSE reply in RESP2, where a map is a flat array of names and values."""
    fields = _as_map(reply)
    return Decision(
        allowed=bool(fields["allowed"]),
        limit=cast(int, fields["limit"]),
        remaining=cast(int, fields["remaining"]),
        wait_ms=cast(int, fields["wait_ms"]),
        reset_ms=cast(int, fields["reset_ms"]),
        name=cast(str, fields["name"]),
        limits=tuple(map(_parse_limit, cast(list[object], fields["limits"]))),
        # Read-only, since a remembered denial is shared between callers.
        headers=MappingProxyType(cast(dict[str, str], _as_map(fields["headers"]))),
    )


def _parse_limit(reply: object) -> LimitStatus:
    fields = _as_map(reply)
    return LimitStatus(
        name=cast(str, fields["name"]),
        limit=cast(int, fields["limit"]),
        remaining=cast(int, fields["remaining"]),
        reset_ms=cast(int, fields["reset_ms"]),
    )


def _as_map(reply: object) -> dict[str, object]:
    items = cast(list[object], reply)
    return dict(zip(cast(list[str], items[::2]), items[1::2], strict=True))
