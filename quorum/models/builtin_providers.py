"""The providers that come with Quorum. Each imports its adapter only when it is used."""

from quorum.models.contract import Model, ModelSettings

DEFAULT_CLAUDE = "claude-sonnet-5-6"


def anthropic(settings: ModelSettings) -> Model:
    from quorum.models.claude import ClaudeModel

    return ClaudeModel(
        settings.name or DEFAULT_CLAUDE,
        settings.key or "",
        base_url=settings.base_url,
        context=settings.context,
        effort=settings.effort,
    )


def openai(settings: ModelSettings) -> Model:
    from quorum.models.openai_compatible import OpenAIModel

    return OpenAIModel(settings.name, settings.key, base_url=settings.base_url, context=settings.context)


def local(settings: ModelSettings) -> Model:
    """The name is a file of weights, relative to the org, or else a model on Hugging Face."""
    from quorum.models.local import LocalModel

    file = settings.folder / settings.name
    name = str(file) if settings.name and file.is_file() else settings.name
    return LocalModel(name or None, context=settings.context, progress=settings.progress)
