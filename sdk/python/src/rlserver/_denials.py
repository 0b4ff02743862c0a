"""Remembers denials, so that a blocked caller costs the server almost nothing."""

import math
import time
from collections import OrderedDict
from dataclasses import replace

from ._call import Call
from ._decision import NEVER, Decision

MAX_AGE_MS = 1000
MAX_SUBJECTS = 2048
MAX_CALLS_PER_SUBJECT = 8


class DenialCache:
    """A bounded table of denials, each kept until its wait ends or for a second. Times are monotonic seconds."""

    def __init__(self) -> None:
        # Grouped by policy and subject, so that forgetting one needs no scan.
        self._subjects: OrderedDict[tuple[str, str], OrderedDict[Call, tuple[float, Decision]]] = OrderedDict()
        self._forgotten_at = -math.inf

    def recall(self, call: Call, now: float) -> Decision | None:
        calls = self._subjects.get((call.policy, call.subject))
        if calls is None or (entry := calls.get(call)) is None:
            return None
        asked_at, denial = entry
        age_ms = int((now - asked_at) * 1000)
        if age_ms >= MAX_AGE_MS or 0 <= denial.wait_ms <= age_ms:
            return None
        wait_ms = NEVER if denial.wait_ms == NEVER else denial.wait_ms - age_ms
        return replace(denial, wait_ms=wait_ms, reset_ms=max(0, denial.reset_ms - age_ms))

    def remember(self, call: Call, denial: Decision, asked_at: float) -> None:
        if asked_at < self._forgotten_at:  # It was on its way while room was made.
            return
        calls = self._subjects.setdefault((call.policy, call.subject), OrderedDict())
        calls[call] = asked_at, denial
        if len(calls) > MAX_CALLS_PER_SUBJECT:
            calls.popitem(last=False)
        if len(self._subjects) > MAX_SUBJECTS:
            self._subjects.popitem(last=False)

    def forget(self, call: Call) -> None:
        """Drop every denial of the call's subject under its policy."""
        self._forgotten_at = time.monotonic()
        self._subjects.pop((call.policy, call.subject), None)
