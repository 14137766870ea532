from dataclasses import replace

import pytest

from quorum.models.contract import Message, Request, ToolCall, ToolResult, ToolSpec
from quorum.models.local import steps

TEXT = {"type": "string"}


def tool(name, defs=None, **fields):
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    return ToolSpec(name, f"Does {name}. And more.", schema | ({"$defs": defs} if defs else {}))


WRITE, REMEMBER = tool("write_file", path=TEXT, content=TEXT), tool("remember", text=TEXT)
TASK = Request(("Org.", "Role."), (Message("user", "Do it."),), (WRITE, REMEMBER), max_tokens=600)


def after(request, call, result="Saved.", failed=False):
    outcome = Message("user", results=(ToolResult(call.id, result, failed),))
    return replace(request, messages=(*request.messages, Message("assistant", calls=(call,)), outcome))


def options(request):
    return [option["properties"] for option in steps.step_request(request).schema["anyOf"]]


def test_an_open_step_lists_the_tools_and_allows_any_call_or_the_answer():
    asked = steps.step_request(TASK)
    assert asked.tools == ()
    assert "- write_file(path, content): Does write_file.\n" in asked.system[0]
    assert [list(option) for option in options(TASK)] == [["tool", "arguments"]] * 2 + [["answer"]]


def test_next_tools_allows_only_those_calls():
    (only,) = options(replace(TASK, next_tools=(REMEMBER,)))
    assert only["tool"] == {"const": "remember"}


def test_no_next_tools_means_plain_text():
    assert steps.step_request(replace(TASK, next_tools=())).schema is None


def test_a_document_is_left_out_of_the_json_without_changing_the_tool():
    assert list(options(TASK)[0]["arguments"]["properties"]) == ["path"]
    assert WRITE.schema["required"] == list(WRITE.schema["properties"]) == ["path", "content"]


def test_a_call_with_a_pinned_path_needs_no_choosing():
    pinned = tool("write_file", path={"enum": ["docs/a.md"]}, content=TEXT)
    assert steps.foregone_call(replace(TASK, next_tools=(pinned,))).arguments == {"path": "docs/a.md"}
    assert steps.foregone_call(replace(TASK, next_tools=(WRITE,))) is None


@pytest.mark.parametrize("next_tools", [None, (WRITE,)])
def test_each_prompt_extends_the_one_that_wrote_the_document(next_tools):
    request = replace(TASK, next_tools=next_tools)
    wrote = steps.writing_request(request, ToolCall("1", "write_file", {"path": "a.md"}))
    call = ToolCall("1", "write_file", {"path": "a.md", "content": "# A\n"})
    following = steps.step_request(replace(after(request, call), next_tools=next_tools and (REMEMBER,)))
    assert following.system == wrote.system
    assert following.messages[:-1] == (*wrote.messages, Message("assistant", "# A\n"))


def test_calls_and_results_become_plain_messages():
    request = after(TASK, ToolCall("1", "remember", {"text": "é"}), "Full.", failed=True)
    _, call, result = steps.step_request(request).messages
    assert call == Message("assistant", '{"tool": "remember", "arguments": {"text": "é"}}')
    assert result.text.startswith("remember failed: Full.")


def test_two_tools_keep_definitions_of_the_same_name_apart():
    tools = tuple(tool(name, {"Kind": {"enum": [name]}}, kind={"$ref": "#/$defs/Kind"}) for name in "ab")
    request = replace(TASK, tools=tools)
    assert steps.step_request(request).schema["$defs"] == {"a-Kind": {"enum": ["a"]}, "b-Kind": {"enum": ["b"]}}
    assert options(request)[1]["arguments"]["properties"]["kind"] == {"$ref": "#/$defs/b-Kind"}


def test_strings_and_lists_get_an_end_and_keep_their_own():
    schema = {"properties": {"items": {"type": "array", "items": TEXT}, "type": TEXT | {"maxLength": 9}}}
    assert steps.bounded(schema, 300)["properties"] == {
        "items": {"type": "array", "items": TEXT | {"maxLength": 300}, "maxItems": 8},
        "type": TEXT | {"maxLength": 9},
    }


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("```markdown\n# A\nText\n```", {"cut": False}, "# A\nText\n"),
        ("```\na\n```\nand\n```\nb\n```", {"cut": False}, "```\na\n```\nand\n```\nb\n```\n"),
        ("# A\n\nOne. Two and a ha", {"cut": True}, "# A\n\nOne.\n"),
        ("# A\n\nOne.\n\n## B\n\n1. Tw", {"cut": True}, "# A\n\nOne.\n"),
        ("One. Two. Three.", {"cut": False, "limit": 12}, "One. Two.\n"),
    ],
)
def test_a_document_ends_cleanly(text, settings, expected):
    assert steps.finished_document(text, **settings) == expected


def test_a_led_model_gives_its_note_as_a_plain_sentence():
    request = replace(TASK, next_tools=(REMEMBER,))
    asked = steps.writing_request(request, steps.foregone_call(request))
    assert asked.schema is None
    assert asked.messages[-1].text.endswith("Does remember. Say it in one short, specific sentence.")
    assert steps.written_argument(TASK, REMEMBER) is None


def test_a_led_models_answer_follows_its_document_with_no_note_or_result_between():
    wrote = after(TASK, ToolCall("1", "write_file", {"path": "a.md", "content": "# A\n"}))
    noted = after(wrote, ToolCall("2", "remember", {"text": "Launch in May."}))
    _, document, cue = steps.step_request(replace(noted, next_tools=())).messages
    assert document.text == "# A\n"
    assert cue.text.startswith("Now reply")


def test_a_led_model_is_shown_a_write_that_failed():
    wrote = after(TASK, ToolCall("1", "write_file", {"path": "a.md", "content": "# A\n"}), "Full.", failed=True)
    assert "write_file failed: Full." in steps.step_request(replace(wrote, next_tools=())).messages[-1].text
