import pytest

from tests.memory.editor import MemoryEditor


@pytest.fixture
def editor(home):
    editor = MemoryEditor(home)
    yield editor
    editor.org.close()
