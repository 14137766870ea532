"""What keeps pull requests from being opened or followed, for `status` and `doctor`. GitHub is not called."""

from quorum.errors import DamagedFile
from quorum.github.connection import check_installed, token_of
from quorum.github.faults import CannotConnect
from quorum.github.trouble import Trouble
from quorum.projects.branch_records import BranchRecords
from quorum.settings.outside_tools import Project
from quorum.store import Store


def project_problems(store: Store, name: str, project: Project) -> list[str]:
    try:
        check_installed()
        token_of(project, store.secrets)
        return last_poll_problems(store, name)
    except (CannotConnect, DamagedFile) as error:
        return [str(error)]


def last_poll_problems(store: Store, name: str) -> list[str]:
    """Empty once no branch of the project waits, since no later poll would then clear them."""
    problems = Trouble(store).problems(name)
    if problems and any(branch.project == name for branch in BranchRecords(store).all()):
        return [f"At the last poll: {problem}" for problem in problems]
    return []
