import pytest

from towpath.models.approval import Approval

SEND = {"name": "send", "args": {"to": "a"}, "description": "Sends it."}
CONFIG = {"action_name": "send", "allowed_decisions": ["reject", "other", "approve"], "args_schema": {"type": "object"}}


def test_each_action_gets_the_rules_of_its_tool():
    send, other = Approval.of({"action_requests": [SEND, {"name": "other"}], "review_configs": [CONFIG]}).actions
    assert (send.name, send.args, send.description) == ("send", {"to": "a"}, "Sends it.")
    assert (send.allowed, send.args_schema) == (("approve", "reject"), {"type": "object"})
    assert (other.args, other.allowed, other.args_schema) == ({}, (), None)
    assert Approval.answer([send.edit({"to": "b"}), Approval.decision("approve", "ignored")]) == {
        "decisions": [{"type": "edit", "edited_action": {"name": "send", "args": {"to": "b"}}}, {"type": "approve"}]
    }


@pytest.mark.parametrize("actions", [None, [], "send", [SEND, "send"]])
def test_anything_else_is_a_question(actions):
    assert Approval.of(actions) is None
    assert Approval.of({"action_requests": actions, "review_configs": [CONFIG]}) is None


def test_fields_of_the_wrong_type_allow_nothing():
    odd = {"action_name": ["send"], "allowed_decisions": "approve", "args_schema": 3}
    [action] = Approval.of({"action_requests": [{"name": ["send"], "description": 1}], "review_configs": [odd]}).actions
    assert (action.allowed, action.args_schema, action.description) == ((), None, None)
