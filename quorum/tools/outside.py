"""What MCP tools and users' tools share: a name, a description and a schema that Quorum did not write."""

from dataclasses import dataclass, field
from functools import cached_property

from quorum.json_types import Json
from quorum.models.contract import ToolSpec
from quorum.tools.schemas.portable import PortableSchema, portable
from quorum.tools.schemas.property_names import with_real_names
from quorum.tools.tool import Tool


@dataclass(frozen=True, kw_only=True)
class OutsideTool(Tool):
    """A tool that is not Quorum's own. A model is shown its schema in a form that every provider accepts."""

    called: str  # its name in Quorum
    description: str
    schema: Json = field(default_factory=dict)  # as its author wrote it
    problem: str = ""  # why no model can be offered it, with the remedy

    @property
    def name(self) -> str:
        return self.called

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self._portable.schema)

    def with_real_names(self, arguments: Json) -> Json:
        """A model's arguments, under the names that the tool's author gave them."""
        real_names = self._portable.real_names
        return dict(with_real_names(arguments, real_names)) if real_names else arguments

    @cached_property
    def _portable(self) -> PortableSchema:
        return portable({} if self.problem else self.schema)
