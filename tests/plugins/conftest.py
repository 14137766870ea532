import sys

import pytest


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a package on the path, with the metadata that an installer writes."""
    site, modules = tmp_path / "site", []
    site.mkdir()

    def install(package, code, **groups):
        modules.append(module := package.replace("-", "_"))
        (site / f"{module}.py").write_text(code)
        (info := site / f"{module}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        sections = (
            f"[quorum.{group}]\n" + "".join(f"{name} = {module}:{name}\n" for name in names)
            for group, names in groups.items()
        )
        (info / "entry_points.txt").write_text("".join(sections))
        monkeypatch.syspath_prepend(site)

    yield install
    for module in modules:
        sys.modules.pop(module, None)
