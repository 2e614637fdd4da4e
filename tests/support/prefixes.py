"""The scripted model's rule that a conversation only grows.

A reply is known by its text and its calls. When one comes back, the tools and all messages before it must be those that
it answered. The messages may differ only where Towpath means them to: after a compaction, in a fork, and once context
editing has cleared a result. Only a fork may have another system prompt or other tools.
"""

import hashlib
import json
from collections import defaultdict

FORK = ("[The messages above are a prior conversation", "[The messages above are prior conversation")
CLEARED = ("[This old result was cleared.", "[cleared]")


class Prefixes:
    """What one script has been sent."""

    def __init__(self):
        self._answered = defaultdict(dict)
        self._accepted = set()
        self._openings = set()
        self._summarised = False

    def record(self, body, text, calls):
        self._answered[_reply(text, calls)][_digest(_head(body), body["messages"])] = _head(body)
        self._summarised |= not body.get("tools")

    def problem(self, body):
        """Why the request is refused, or None."""
        messages, head = body["messages"], _head(body)
        known = [at for at, each in enumerate(messages) if _reply_in(each) in self._answered]
        if not known:
            return None
        at = known[-1]
        answered, prefix = self._answered[_reply_in(messages[at])], _digest(head, messages[:at])
        if prefix not in answered and prefix not in self._accepted and not _holds(messages[at:], FORK):
            if head not in answered.values():
                return f"The prefix has changed: the system prompt or the tools differ from before message {at}."
            if not (self._is_newly_compacted(messages) or _holds(messages, CLEARED)):
                return f"The prefix has changed: the messages before message {at} are not those that it answered."
        self._accepted.add(prefix)
        self._openings.add(_opening(messages))
        self._summarised = False
        return None

    def _is_newly_compacted(self, messages):
        """A scripted summary often reads like the last, and a compaction that only shortens results needs none."""
        is_new = self._summarised or _opening(messages) not in self._openings
        return is_new and _holds(messages[:2], ["<summary>"])


def _digest(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _head(body):
    return _digest(
        body.get("tools"), [each for each in body["messages"][:1] if each["role"] in ("system", "developer")]
    )


def _opening(messages):
    return _digest(messages[:4])


def _holds(messages, texts):
    sent = json.dumps([each.get("content") for each in messages])
    return any(text in sent for text in texts)


def _reply(text, calls):
    return _digest(text or "", [[name, _parsed(arguments)] for name, arguments in calls])


def _reply_in(message):
    if message["role"] != "assistant":
        return None
    calls = [(call["function"]["name"], call["function"]["arguments"]) for call in message.get("tool_calls", ())]
    return _reply(message.get("content"), calls)


def _parsed(arguments):
    try:
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return arguments
