"""How a model's reply ended. Only an ending that is known to be good makes it an answer."""

import re
from typing import Literal

from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage

from towpath_graphs.model.reasoning_tags import without_reasoning
from towpath_graphs.runtime.errors import RunFailed
from towpath_store.telemetry import RunFailure

Ending = Literal["complete", "refused", "cut_off", "unfinished"]

GOOD = (
    *("stop", "tool_calls", "function_call"),  # Chat Completions, and Gemini's STOP
    "completed",  # OpenAI Responses
    *("end_turn", "tool_use", "stop_sequence"),  # Anthropic and Bedrock
    *("eos", "eos_token", "complete", "tool_call"),  # Together, Text Generation Inference and Cohere
)
_GOOD = re.compile(f"(?:{'|'.join(GOOD)})+")  # a stream that repeats its reason has the copies joined
_REFUSED = frozenset({"refusal", "content_filter", "content_filtered", "guardrail_intervened", "safety"})
_CUT_OFF = frozenset({"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"})
_REASON_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_RAISED_REASONS = {"LengthFinishReasonError": "length", "ContentFilterFinishReasonError": "content_filter"}
_ALWAYS_GIVE_A_REASON = frozenset({"anthropic", "openai", "google_genai"})


class NoAnswer(RunFailed):
    """A reply cannot be used, and the message says why."""

    def __init__(self, message: str) -> None:
        super().__init__(RunFailure(code="model_error", message=message))


class Refused(NoAnswer):
    """The model or its provider refused. Asking again would not help."""

    def __init__(self, reply: AIMessage) -> None:
        words = _refusal_text(reply)
        cause = _block_reason(reply) or ("refusal" if _GOOD.fullmatch(stop_reason(reply)) else stop_reason(reply))
        said = f" It said: {words[:300]}" if words else ""
        super().__init__(f"The request was refused: the model's provider stopped its reply ({cause}).{said}")


def stop_reason(reply: AIMessage) -> str:
    """Why the provider stopped, in its own word and in lower case. Empty if it did not say."""
    facts = reply.response_metadata
    reasons = [(facts.get("incomplete_details") or {}).get("reason"), *map(facts.get, _REASON_KEYS)]
    return str(next(filter(None, reasons), "")).lower()


def ending_of(reply: AIMessage) -> Ending:
    """Sort a reply by its ending. A reason that is not listed is `unfinished`."""
    reason, facts = stop_reason(reply), reply.response_metadata
    if {reason, facts.get("normalized_finish_reason")} & _REFUSED or _refusal_text(reply) or _block_reason(reply):
        return "refused"
    if reason in _CUT_OFF:
        return "cut_off"
    if reason:
        return "complete" if _GOOD.fullmatch(reason) else "unfinished"
    # A stream that broke off has no reason. Nor has a whole reply of some local servers, or of a user's model class.
    came_whole = "token_usage" in facts
    return "unfinished" if facts.get("model_provider") in _ALWAYS_GIVE_A_REASON and not came_whole else "complete"


def answer_text(reply: AIMessage) -> str:
    """The text of a complete reply, less any reasoning in tags. Raises `NoAnswer`, or its subclass `Refused`."""
    ending = ending_of(reply)
    if ending == "refused":
        raise Refused(reply)
    if ending != "complete":
        raise NoAnswer(f"The model's reply did not finish ({stop_reason(reply) or 'no reason was given'}).")
    if not (text := without_reasoning(reply.text).strip()):
        raise NoAnswer("The model's reply was empty.")
    return text


def reply_in(error: Exception) -> AIMessage | None:
    """The ending that a provider's client raised as an error, as some do when they are asked for structured output."""
    reason = "refusal" if isinstance(error, ModelRefusalError) else _RAISED_REASONS.get(type(error).__name__)
    return AIMessage("", response_metadata={"finish_reason": reason}) if reason else None


def _refusal_text(reply: AIMessage) -> str:
    blocks = [block for block in reply.content if isinstance(block, dict) and block.get("type") == "refusal"]
    return "".join(str(each.get("refusal") or "") for each in blocks or [reply.additional_kwargs])


def _block_reason(reply: AIMessage) -> str:
    """Why Gemini would not read the prompt."""
    reason = (reply.response_metadata.get("prompt_feedback") or {}).get("block_reason")
    return f"the prompt was blocked as {getattr(reason, 'value', reason)}" if reason else ""
