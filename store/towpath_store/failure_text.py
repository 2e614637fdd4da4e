"""A run failure as the text of an exception, which is all that a remote host passes on.

The text is the message and then a tag, such as `[towpath:{"code":"model_error","retry":"free"}]`. Hosts on other
versions read the tag, so it is stored format.
"""

import json
import re

from towpath_store.telemetry import RunFailure

_TAG = re.compile(r" \[towpath:(\{[^{}]{1,500}\})\]\s*\Z")


def tagged_text(failure: RunFailure) -> str:
    """The failure's message, followed by its code and its rule for retrying."""
    tag = failure.model_dump_json(exclude={"message"}, exclude_defaults=True, by_alias=True)
    return f"{failure.message} [towpath:{tag}]"


def tagged_failure(text: str) -> RunFailure | None:
    """The failure that `tagged_text` wrote, or None if the text does not end with a valid tag."""
    if not (tag := _TAG.search(text)):
        return None
    try:
        return RunFailure.model_validate({**json.loads(tag[1]), "message": text[: tag.start()]})
    except ValueError:
        return None
