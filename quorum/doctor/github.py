"""`doctor`'s check of the projects that open pull requests. It does not call GitHub."""

from urllib.parse import urlsplit

from quorum.doctor.findings import Findings
from quorum.github.connection import load_library, token_of
from quorum.github.faults import CannotConnect
from quorum.runtime.runtime import Runtime
from quorum.settings.outside_tools import Project, repository_in
from quorum.work.pull_request_problems import last_poll_problems


def check(runtime: Runtime) -> Findings:
    for name, project in runtime.config.settings.projects.items():
        if project.github:
            load_library()
            yield from _check_project(runtime, name, project)
        elif project.token:
            yield "warning", f'[projects.{name}] has a token but opens no pull requests. Add github = "owner/name".'


def _check_project(runtime: Runtime, name: str, project: Project) -> Findings:
    try:
        token_of(project, runtime.store.secrets)
    except CannotConnect as error:
        yield "problem", f"[projects.{name}] {error}"
        return
    if mismatch := _mismatch(project):
        yield "warning", f"[projects.{name}] {mismatch}"
    problems = last_poll_problems(runtime.store, name)
    for problem in problems:
        yield "warning", f"[projects.{name}] {problem}"
    if not (mismatch or problems):
        host = urlsplit(project.api_url).netloc
        yield "ok", f"Project {name} is set to open pull requests in {project.github}, through {host}."


def _mismatch(project: Project) -> str:
    """Branches are pushed to `repo`, so GitHub has them only if that is the same repository."""
    is_folder = project.repo.startswith("file://") or ":" not in project.repo.partition("/")[0]
    pushed_to = "a folder" if is_folder else repository_in(project.repo)
    if not pushed_to or pushed_to.lower() == project.github.lower():
        return ""
    return f"pushes to {pushed_to}, so {project.github} may never get the branches. Set `repo` to its git address."
