"""A limiter's counts, and the rules by which they admit calls. It does no I/O, and time is a parameter."""

import math
from typing import NamedTuple

from pydantic import BaseModel, Field

from towpath.models.job import WaitReason
from towpath.settings import ModelLimits
from towpath_graphs.provider.errors import ProviderError

LEASE_SECONDS = 15.0
"""How long a process's calls are counted after its last update."""
FIRST_PAUSE = 0.25
LONGEST_PAUSE = {"down": 5.0, "overloaded": 5.0, "rate_limited": 15.0}
LONGEST_RETRY_AFTER = 600.0
PROBE_SECONDS = 30.0
"""A probe that takes longer, such as a long reply, no longer keeps the next one back."""
FORGET_SECONDS = 300.0
RATE_CUT = 0.7
SLOWEST_RATE, FIRST_RATE, UNLIMITED_RATE = 1 / 30, 10.0, 1000.0
"""In calls a second."""


class Delay(NamedTuple):
    """Why a call cannot start. `seconds` is 0 when it waits for another call to end."""

    reason: WaitReason
    seconds: float


class LimiterState(BaseModel):
    """What is known of one model at one endpoint."""

    in_flight: dict[str, tuple[int, float]] = Field(default_factory=dict, description="By process: calls, expiry.")
    last_start: float = 0
    tokens_paid_at: float = Field(0, description="When `tpm` will have covered the tokens sent so far.")
    recent_starts: float = Field(0, description="About how many calls started in the second before `last_start`.")

    rate: float | None = Field(None, description="Calls a second, as learned from refusals.")
    rate_cut_at: float = 0
    answers_since_cut: int = 0

    pause_reason: WaitReason | None = Field(None, description="While it is set, only probes are let through.")
    cause: str = ""
    pauses: int = 0
    paused_at: float = 0
    paused_until: float = 0
    probe_started: float = 0
    sole_failure: str | None = Field(None, description="The one request that has failed since the last answer.")

    answers: int = 0
    failures: int = 0
    newest_answered_start: float = 0

    def count_calls(self, process: str, calls: int, now: float) -> None:
        """Record a process's calls in flight, and forget processes whose lease has expired."""
        self.in_flight[process] = (calls, now + LEASE_SECONDS)
        self.in_flight = {name: each for name, each in self.in_flight.items() if each[0] and each[1] > now}

    def admit(self, limits: ModelLimits, tokens: int, now: float) -> Delay | None:
        """Count a call as started, or say why it must wait."""
        if now > max(self.last_start, self.paused_until) + FORGET_SECONDS:
            self.rate, self.pause_reason, self.pauses = None, None, 0
        if delay := self._delay(limits, now):
            return delay
        self.recent_starts = self.recent_starts * math.exp(min(self.last_start - now, 0)) + 1
        self.last_start = now
        self.probe_started = now if self.pause_reason else 0
        self.tokens_paid_at = max(self.tokens_paid_at, now)
        self.add_tokens(limits, tokens)
        return None

    def add_tokens(self, limits: ModelLimits, tokens: int) -> None:
        """Count tokens against `tpm`, or give back some that were not used."""
        self.tokens_paid_at += tokens * 60 / limits.tpm if limits.tpm else 0

    def ended(self, started: float) -> None:
        """A call is over, however it went."""
        if started == self.probe_started:
            self.probe_started = 0

    def answered(self, started: float) -> None:
        """An answer ends a pause, unless its call started before the pause. Each answer raises the rate further."""
        self.answers += 1
        self.answers_since_cut += 1
        self.newest_answered_start = max(self.newest_answered_start, started)
        self.sole_failure, self.pauses = None, 0
        if started >= self.paused_at:
            self.pause_reason = None
        if self.rate:
            self.rate *= 1 + min(self.answers_since_cut / 100, 0.25)
            self.rate = self.rate if self.rate < UNLIMITED_RATE else None

    def failed(self, request: str, error: ProviderError, started: float, now: float) -> None:
        """Slow down after a refusal, and pause once a second request has failed. One may be at fault itself."""
        self.failures += 1
        self.cause = error.cause[:500]
        if error.kind != "down" and started >= self.rate_cut_at:
            self._cut_rate(now)
        if error.kind != "rate_limited" and not self.pause_reason and self.sole_failure in (None, request):
            self.sole_failure = request
            return
        if started >= self.paused_at or not self.pause_reason:  # calls that were in flight together count once
            pause = min(FIRST_PAUSE * 2 ** min(self.pauses, 10), LONGEST_PAUSE[error.kind])
            self.pause_reason = error.wait_reason
            self.pauses += 1
            self.paused_at, self.paused_until = now, now + (0 if error.retry_after else pause)
        self.paused_until = max(self.paused_until, now + min(error.retry_after, LONGEST_RETRY_AFTER))

    def _cut_rate(self, now: float) -> None:
        """Refusals with no answer between them say little of the rate: a minute's allowance may be used up."""
        if self.rate is None:
            self.rate = max(self.recent_starts, FIRST_RATE) * RATE_CUT
        elif self.answers_since_cut:
            self.rate = max(min(self.rate, max(self.recent_starts, FIRST_RATE)) * RATE_CUT, SLOWEST_RATE)
        self.rate_cut_at, self.answers_since_cut = now, 0

    def _delay(self, limits: ModelLimits, now: float) -> Delay | None:
        if self.pause_reason and (now < self.paused_until or now < self.probe_started + PROBE_SECONDS):
            return Delay(self.pause_reason, max(self.paused_until - now, 0))
        if self.rate and (left := self.last_start + 1 / self.rate - now) > 0:
            return Delay("rate_limit", left)
        due = max(self.last_start + 60 / limits.rpm if limits.rpm else 0, self.tokens_paid_at if limits.tpm else 0)
        if due > now:
            return Delay("model_limits", due - now)
        if limits.concurrency and sum(calls for calls, _ in self.in_flight.values()) >= limits.concurrency:
            return Delay("model_limits", 0)
        return None
