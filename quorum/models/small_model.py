"""Every way in which a small model is treated differently, and why.

Other modules ask a `ModelTier` for one setting, and never whether the model is small.
Prompts keep their short wording beside the long one, under `limits.tier.short_prompts`.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from quorum.json_types import Json
from quorum.models.contract import Message, Request, ToolSpec
from quorum.models.reply_schemas import one_of, table
from quorum.prompts import render

SMALL_CONTEXT = 16_000  # tokens; a model with a shorter context is small
MOST_GUIDED_STEPS = 6
_WRITING_TASK = r'^Write [^."\\\n]{12,190}\.$'
_ASKS_TO_REMEMBER = re.compile(r"(?i)(?:^|[.!?]\s+|please\s+)(?:remember|don.t forget)\b[^?]*$")


@dataclass(frozen=True)
class ModelTier:
    """How much is asked of a model. The defaults are for a capable one."""

    short_prompts: bool = False
    bare_prompts: bool = False  # no empty memory is shown, no time in a meeting or plan, and no colleagues to a speaker
    basic_tools_only: bool = False
    guided: bool = False  # code chooses the order of a task's steps, and the form of a speech
    reply_divisor: int = 4  # a reply may take the context divided by this
    # Memory
    edits_memory: bool = True  # it changes and retires summary lines, and says which notes are out of date
    # Plans and reviews
    simple_plans: bool = False
    task_pattern: bool = False  # a planned task is held to one sentence that starts with "Write"
    most_plan_tasks: int | None = None
    judges_work: bool = True  # it reviews tasks, and checks whether a goal was met
    inspects: bool = True  # as a reviewer, it has tools and may raise concerns about other work
    # Meetings
    most_speech_words: int | None = None
    research_steps: int = 10
    only_objects: bool = False  # after the openings it is shown one other proposal, and says what is wrong with it
    frames_options: bool = True
    sums_up_debates: bool = True  # it writes up the minutes, and extracts what each speaker should remember
    most_action_items: int = 6
    most_takeaways: int = 3
    separates_sides: bool = False
    # Persona training
    training_divisor: int = 4  # one piece of a document may take the context divided by this
    trains_in_parallel: bool = True

    def summary_tokens(self, bound: int) -> int:
        """The output allowance for a summary of `bound` tokens."""
        return bound + 50 if self.short_prompts else bound * 2


CAPABLE = ModelTier()
SMALL = ModelTier(
    short_prompts=True,  # on a processor, reading the prompt is most of a call's time
    basic_tools_only=True,  # its prompt has room for few tools
    guided=True,  # left alone, it claims work that it has not done
    reply_divisor=10,
    edits_memory=False,  # it cannot keep numbered lines apart, and a wrong edit would hide a true note
    simple_plans=True,  # it cannot count positions, name files or judge whether a goal needs a debate
    most_plan_tasks=3,
    inspects=False,  # with tools, it cannot also keep to the form of a verdict
    most_speech_words=70,
    research_steps=2,
    frames_options=False,  # it cannot tell two proposals apart, so the speakers' positions are the options
    most_action_items=1,
    most_takeaways=1,
    separates_sides=True,  # it credits a speaker with whatever was said first
    training_divisor=6,
    trains_in_parallel=False,
)
LOCAL = replace(
    SMALL,
    bare_prompts=True,  # it makes no use of them, and each costs most of a second in every call
    task_pattern=True,  # otherwise it gives a proposal from the meeting as a task
    most_plan_tasks=2,  # on two cores, each takes over half a minute
    judges_work=False,  # it gives the same verdict on any work, and cannot reliably name a document's subject
    only_objects=True,  # shown the debate, it copies the speech before
    sums_up_debates=False,  # it copies sentences, and credits them to the wrong speaker
)


def tier_of(context: int, provider: str) -> ModelTier:
    if context >= SMALL_CONTEXT:
        return CAPABLE
    return LOCAL if provider == "local" else SMALL


def guide_task_step(request: Request, *, file: str, steps: int, called: Collection[str], failed: bool) -> Request:
    """Lead a task that should produce `file` through a fixed order: write the file, save a note, answer.

    `called` names the tools that this attempt has called, and `failed` says whether any of those calls failed.
    """
    next_tools = () if steps >= MOST_GUIDED_STEPS else _next_tools(request.tools, file, called, failed)
    if not file or next_tools is None:
        return replace(request, next_tools=next_tools)
    return replace(request, next_tools=next_tools, outline=(render("small_opening", noting=bool(next_tools)),))


def _next_tools(
    tools: Sequence[ToolSpec], file: str, called: Collection[str], failed: bool
) -> tuple[ToolSpec, ...] | None:
    """None leaves the choice to the model, and no tools means that it must answer."""
    specs = {spec.name: spec for spec in tools}
    if not file or "write_file" not in specs or failed:
        return None
    if "write_file" not in called:
        schema = specs["write_file"].schema
        pinned = schema["properties"] | {"path": {"type": "string", "const": file}}
        return (replace(specs["write_file"], schema=schema | {"properties": pinned}),)
    if "remember" in specs and "remember" not in called:
        return (_plain_remember(specs["remember"], render("small_note")),)
    return ()


def _plain_remember(spec: ToolSpec, description: str) -> ToolSpec:
    """`remember` without `replaces`."""
    properties = {name: part for name, part in spec.schema["properties"].items() if name != "replaces"}
    return ToolSpec(spec.name, description, spec.schema | {"properties": properties})


def guide_chat_step(request: Request, *, plain: tuple[Message, ...], text: str, first_step: bool) -> Request:
    """With tools, a small model answers in JSON, which cannot stream. So it gets one only when told to remember.

    `plain` is the conversation without tool calls, and `text` is what the operator said.
    """
    remember = [tool for tool in request.tools if tool.name == "remember"]
    if remember and first_step and _ASKS_TO_REMEMBER.search(text):
        only = (_plain_remember(remember[0], render("chat/small_note")),)
        return replace(request, messages=plain, tools=only, next_tools=only)
    return replace(request, messages=plain, tools=())


def guide_speech(request: Request, *, round: int, role: str, opponent: str = "") -> Request:
    """Give a speech the opening words of each sentence. Only the local provider can hold a model to them.

    `opponent` names the speaker whose proposal the speech objects to, if it is an objection.
    """
    outline = render("meeting/outline", number=round, role=role, opponent=opponent)
    return replace(request, outline=tuple(outline.split("\n")))


def simple_plan_schema(roster: Sequence[str], most: int, tier: ModelTier) -> Json:
    """A plan that says only who does what. Its order and file names are left to code."""
    form = {"pattern": _WRITING_TASK} if tier.task_pattern else {"maxLength": 200}
    step = table(agent=one_of(roster), text={"type": "string", **form})
    return table(tasks={"type": "array", "items": step, "minItems": min(most, len(roster)), "maxItems": most})


def document_name(task_id: str) -> str:
    """The file that a task of a simple plan must write."""
    return f"{re.sub('^write-(an?-|the-)?', '', task_id)}.md"
