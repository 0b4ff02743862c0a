"""What a caller asks for, and how that is written in a command."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypedDict

from ._errors import MistakeError, SubjectTooLongError

MAX_SUBJECT_BYTES = 4096
MAX_ARGUMENTS = 256
ENCODING_ERRORS = "backslashreplace"  # Never fails, in either direction, whatever a visitor sends.

Command = list[str | float]


class SubjectOptions(TypedDict, total=False):
    """Which of a subject's counts and rules are meant."""

    per: Mapping[str, str] | None
    plan: str | None
    anonymous: bool


class CallOptions(SubjectOptions, total=False):
    """What a call spends, and how urgent it is."""

    cost: float
    units: Mapping[str, float] | None
    priority: int | None


@dataclass(frozen=True, slots=True)
class Call:
    """A request to spend. Two calls are equal if the server would treat them alike."""

    policy: str
    subject: str
    cost: float
    units: tuple[tuple[str, float], ...]
    per: tuple[tuple[str, str], ...]
    plan: str | None
    anonymous: bool
    priority: int | None

    @classmethod
    def of(
        cls,
        policy: str,
        subject: str,
        *,
        cost: float = 1,
        units: Mapping[str, float] | None = None,
        per: Mapping[str, str] | None = None,
        plan: str | None = None,
        anonymous: bool = False,
        priority: int | None = None,
    ) -> Call:
        # Checked here, so that it is refused during an outage too.
        if len(subject.encode(errors=ENCODING_ERRORS)) > MAX_SUBJECT_BYTES:
            raise SubjectTooLongError(f"a subject is at most {MAX_SUBJECT_BYTES} bytes")
        sorted_units = tuple(sorted(units.items())) if units else ()
        sorted_per = tuple(sorted(per.items())) if per else ()
        return cls(policy, subject, cost, sorted_units, sorted_per, plan, anonymous, priority)

    def corrected(self, cost: float | None, units: Mapping[str, float] | None) -> Call:
        """Return the call with these amounts in place of its own."""
        merged = {**dict(self.units), **(units or {})}
        return replace(self, cost=self.cost if cost is None else cost, units=tuple(sorted(merged.items())))

    def cancelled(self) -> Call:
        """Return the call with nothing spent."""
        return replace(self, cost=0, units=())

    def check_command(self, *options: str | float) -> Command:
        priority: Command = [] if self.priority is None else ["PRIORITY", self.priority]
        amounts: Command = [self.cost, *_repeated("UNIT", self.units)]
        return ["RL.CHECK", self.subject, self.policy, *amounts, *self._scope(), *priority, *options, "VERBOSE"]

    def reset_command(self) -> Command:
        return ["RL.RESET", self.subject, self.policy, *self._scope()]

    def report_command(self, pause: float, left: Mapping[str, float]) -> Command:
        lefts = tuple((limit, max(amount, 0)) for limit, amount in left.items())
        news: Command = ["PAUSE", format_duration(pause), *_repeated("LEFT", lefts)]
        return ["RL.REPORT", self.subject, self.policy, *news, *self._scope()]

    def _scope(self) -> Command:
        words = _repeated("PER", self.per)
        if self.plan is not None:
            words += ["PLAN", self.plan]
        if self.anonymous:
            words.append("ANONYMOUS")
        return words


def check_bounds(command: Command) -> None:
    """Refuse what the server would cut off the connection for, an outage for every call that shares it."""
    if len(command) > MAX_ARGUMENTS or any(isinstance(w, str) and len(w) > MAX_SUBJECT_BYTES for w in command):
        raise MistakeError(f"a call has at most {MAX_ARGUMENTS} arguments of {MAX_SUBJECT_BYTES} characters")


def format_duration(seconds: float) -> str:
    """Write a duration for the server, which takes nothing between 0 and a millisecond."""
    return f"{max(seconds, 0.001):.3f}" if seconds > 0 else "0"


def _repeated(keyword: str, pairs: tuple[tuple[str, str | float], ...]) -> Command:
    return list(chain.from_iterable((keyword, name, value) for name, value in pairs))
