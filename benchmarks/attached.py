"""Which archived notes reach a task's prompt without being asked for. The model is scripted."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks.kit.conversations import Conversation, conversations, rows
from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.orgs import AGENT, KEYWORDS_ONLY, NO_REVIEW, load_notes, new_org, require
from benchmarks.kit.unrelated_tasks import UNRELATED
from quorum.testing import Scripted, prompt_of, says

EVERY = 5  # a task takes far longer than a search, so only some questions become one


def run(options: Options) -> Iterator[Figure]:
    found: list[bool] = []
    stray: list[bool] = []
    for number, conversation in enumerate(conversations(options)):
        questions = conversation.questions[::EVERY]
        unrelated = UNRELATED[:1] if options.quick else UNRELATED
        tasks = [*(each.question for each in questions), *unrelated]
        prompts = _prompts(conversation, tasks, options.folder / str(number))
        for each in questions:
            texts = (" ".join(conversation.notes[at].text.split()) for at in each.evidence)
            found.append(any(text in prompts[each.question] for text in texts))
        stray += ["<recalled>" in prompts[task] for task in unrelated]
    yield Figure(f"Questions with some evidence in the prompt, of {len(found)}", mean(found), "{:.1%}")
    yield Figure(f"Unrelated tasks with anything attached, of {len(stray)}", mean(stray), "{:.1%}")


def _prompts(conversation: Conversation, tasks: list[str], folder: Path) -> dict[str, str]:
    """Each task's whole prompt, on one line."""
    model = Scripted(task=says("Done."))
    settings = f"{KEYWORDS_ONLY}{NO_REVIEW}concurrency = 1\n"
    with new_org(folder, settings, model=model, clock=conversation.clock()) as org:
        load_notes(org, rows(conversation.notes))
        for task in tasks:
            org.tasks.add(task, AGENT)
        org.run(until_idle=True)
    prompts = [" ".join(prompt_of(request).split()) for request in model.asked("task")]
    found = {}
    for task in tasks:
        opening = f"<task> {' '.join(task.split())} <"
        for prompt in prompts:
            if opening in prompt:
                found[task] = prompt
    require(found.keys() == set(tasks), "not every task reached the model")
    return found
