"""What counts as a model's answer."""

import pytest
from langchain_core.messages import AIMessage

from towpath_graphs.model.endings import NoAnswer, Refused, answer_text, ending_of
from towpath_graphs.model.reasoning_tags import without_reasoning

pytestmark = pytest.mark.unit


@pytest.mark.parametrize(
    ("facts", "ending"),
    [
        ({"finish_reason": "stop"}, "complete"),
        ({"finish_reason": "stopstop"}, "complete"),
        ({"finish_reason": "STOP", "prompt_feedback": {"block_reason": 0}}, "complete"),
        ({"stop_reason": "end_turn"}, "complete"),
        ({"done_reason": "stop"}, "complete"),
        ({}, "complete"),
        ({"model_provider": "openai", "token_usage": {}}, "complete"),
        ({"model_provider": "openai"}, "unfinished"),
        ({"finish_reason": "error"}, "unfinished"),
        ({"finish_reason": "a_reason_of_next_year"}, "unfinished"),
        ({"stop_reason": "pause_turn"}, "unfinished"),
        ({"finish_reason": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "cut_off"),
        ({"stopReason": "max_tokens"}, "cut_off"),
        ({"finish_reason": "stop", "normalized_finish_reason": "refusal"}, "refused"),
        ({"prompt_feedback": {"block_reason": "OTHER"}}, "refused"),
    ],
)
def test_only_a_listed_ending_is_complete(facts, ending):
    assert ending_of(AIMessage("Text", response_metadata=facts)) == ending


def test_an_answer_is_the_text_of_a_complete_reply():
    assert answer_text(AIMessage("<think>Hm.</think> Yes.")) == "Yes."
    with pytest.raises(NoAnswer, match="empty"):
        answer_text(AIMessage("<think>Hm.</think>"))
    with pytest.raises(NoAnswer, match="length"):
        answer_text(AIMessage("Ye", response_metadata={"finish_reason": "length"}))
    with pytest.raises(Refused, match="It said: I cannot"):
        answer_text(AIMessage("", additional_kwargs={"refusal": "I cannot."}))


@pytest.mark.parametrize(
    "text",
    [
        "<think>Hm.</think>Yes.",
        "\n <THINK>\nHm.\n</Think>\n\nYes.",
        "<thinking>One.</thinking>\n<reasoning effort='low'>Two.</reasoning>\nYes.",
        "<think></think>Yes.",
        "<think>I must not write `</think>` or <think> here.</think>Yes.",
        '<think>It is 5" or ```\nso.</think>Yes.',
        "The template opened this.\n</think>\n\nYes.",
        "the template opened this</think>Yes.",
        "the template opened this </think> Yes.",
        'It asks "how long?"</think>Yes.',
        "Yes.\n<think>And now I trail off",
        "Yes. <thought>Was that right?</thought>",
        "[THINK]Hm.[/THINK]Yes.",
        "◁think▷Hm.◁/think▷Yes.",
        "<seed:think>Hm.</seed:think>Yes.",
        "<|begin_of_thought|>Hm.<|end_of_thought|>Yes.",
    ],
)
def test_reasoning_is_removed(text):
    assert without_reasoning(text) == "Yes."


@pytest.mark.parametrize("text", ["<think>Hm.</think>", "<think>the user wants", "Hm.\n</think>\n"])
def test_reasoning_alone_leaves_nothing(text):
    assert without_reasoning(text) == ""


@pytest.mark.parametrize(
    "text",
    [
        "The model writes `<think>` first, and `</think>` last.",
        "The model writes <think>its thoughts</think> before it answers.",
        "It ends its reasoning with </think> and then answers.",
        "The last tag is </think>.",
        "The first tag is <think>",
        "<think> tags hold the reasoning.",
        "Use '</think>' to close it.",
        "Like this:\n```\n<think>\nHm.\n</think>\n```\nThat is all.",
        "The log says:\n> <think>Hm.</think>",
        'log.txt:3 says "Done. <think>Hm.</think>"',
        '{"line": "a\\n</think>b"}',
        "<verdict>\n  <reasoning>Late.</reasoning>\n</verdict>",
        "See [think](https://example.com).\n",
    ],
)
def test_a_tag_that_is_quoted_or_talked_about_stays(text):
    assert without_reasoning(text) == text


def test_an_answer_may_quote_a_tag_after_real_reasoning():
    assert without_reasoning("<think>Hm.</think>Close it with `</think>`.") == "Close it with `</think>`."
