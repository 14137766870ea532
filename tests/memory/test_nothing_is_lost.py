"""Appends, hand edits, stale saves, compactions and restarts in any order."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.memory.editor import MemoryEditor, without
from tests.orgs import Home

editors, picks = st.sampled_from("ab"), st.integers(0, 50)


def names(text):
    """The notes in a file, by the made-up word that each one has. The summary only repeats them."""
    return sorted({name for line in text.split("\n") if "<!-- sum:" not in line for name in re.findall(r"n\d+x", line)})


class Memory(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.editor = MemoryEditor(Home(self.folder / "org"))
        self.editor.restart(settings="[memory]\ncompact_above = 300\nkeep_recent = 40")
        self.count, self.alive, self.deleted = 0, set(), set()
        self.append(pin=False)
        self.buffers = dict.fromkeys("ab", self.editor.text())
        self.overtaken = set()  # buffers that another editor has saved over since they were last saved or reloaded

    def teardown(self):
        self.editor.org.close()
        shutil.rmtree(self.folder)

    def new_note(self):
        self.count += 1
        self.alive.add(name := f"n{self.count}x")
        return f"{name} {chr(97 + self.count % 26) * 6}"

    def delete(self, text, pick, among):
        name = among[pick % len(among)]
        self.alive.discard(name)
        self.deleted.add(name)
        return without(text, name)

    def save_buffer(self, editor):
        if editor in self.overtaken:  # the known fault that the test at the end of this file describes
            typed = [line for line in self.buffers[editor].split("\n") if "<!-- id:" not in line]
            self.deleted -= set(names("\n".join(typed)))
        self.overtaken = set("ab") - {editor}
        self.editor.save(self.buffers[editor])

    @rule(pin=st.sampled_from([False, False, False, True]))
    def append(self, pin):
        self.editor.home.clock.advance(days=4)
        self.editor.add(self.new_note(), pin=pin)

    @rule(editor=editors)
    def reload(self, editor):
        self.buffers[editor] = self.editor.text()
        self.overtaken.discard(editor)

    @rule(editor=editors, form=st.sampled_from(["", "- {}\n", "* {}\n  and more\n", "\n{}\n\n"]))
    def type_and_save(self, editor, form):
        self.buffers[editor] += form and form.format(self.new_note())
        self.save_buffer(editor)

    @rule(editor=editors, pick=picks)
    def delete_and_save(self, editor, pick):
        # Only lines that the runtime wrote: undoing one's own typing in a stale buffer looks like a second editor.
        written = "\n".join(line for line in self.buffers[editor].split("\n") if "<!-- id:" in line)
        if among := names(written):
            self.buffers[editor] = self.delete(self.buffers[editor], pick, among)
            self.save_buffer(editor)

    @rule(pick=picks)
    def delete_from_the_latest(self, pick):
        text = self.editor.text().replace("\n  and more", " and more @")
        if among := names(text):
            self.editor.save(self.delete(text, pick, among).replace(" and more @", "\n  and more"))

    @precondition(lambda self: names(self.editor.archived()))
    @rule(pick=picks)
    def delete_from_the_archive(self, pick):
        paths = [path for path in sorted(self.editor.archive.iterdir()) if names(path.read_text())]
        text = (path := paths[pick % len(paths)]).read_text().replace("\n  and more", " and more @")
        self.editor.save(self.delete(text, pick, names(text)).replace(" and more @", "\n  and more"), path)

    @rule(heuristic=st.booleans())
    def compact(self, heuristic):
        self.append(pin=False)
        self.editor.memory.compact(heuristic=heuristic)

    @rule()
    def restart(self):
        self.editor.restart()

    @invariant()
    def every_note_that_was_not_deleted_is_in_the_file_or_the_archive(self):
        assert self.alive <= set(names(self.editor.text() + self.editor.archived()))

    @invariant()
    def what_was_deleted_stays_deleted(self):
        assert not self.deleted & set(re.findall(r"n\d+x", self.editor.text() + self.editor.archived()))


TestMemory = Memory.TestCase
TestMemory.settings = settings(
    derandomize=True, max_examples=10, stateful_step_count=30, deadline=None, suppress_health_check=list(HealthCheck)
)


@pytest.mark.xfail(
    strict=True, reason="Only the latest save from an old buffer is remembered, not one for each editor."
)
def test_a_typed_line_that_was_deleted_stays_deleted_when_two_old_buffers_are_saved_in_turn(home):
    editor = MemoryEditor(home)
    editor.add("An earlier note.")
    one, other = editor.text() + "- Typed in one window.\n", editor.text() + "- From elsewhere entirely.\n"
    editor.save(other)
    editor.save(one)
    editor.save(without(editor.text(), "Typed in one window."))
    editor.save(other + "- More from there.\n")
    editor.save(one + "- A second line.\n")
    assert "Typed in one window." not in editor.text()
