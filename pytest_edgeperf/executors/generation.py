"""The prompt of a generation, held against what its model can take."""

from pytest_edgeperf.contract.plans import LanguageModel, NoLanguageModel
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.request.request import Request

# Low ids are special tokens in many vocabularies, and so are the highest.
_SEEDED_IDS = range(3, 3000)
_SMALLEST_VOCABULARY = 100


def checked_prompt(request: Request, model: LanguageModel | None) -> list[int]:
    """The user's, or else one that is the same for every run."""
    asked, name = request.generation, request.model.name
    assert asked
    if model is None:
        how = " through that runner" * bool(request.runner)
        raise NoLanguageModel(request.model, f"{request.runtime} runs no language models{how}")
    # The last token is only returned, so it takes no place.
    if model.context and asked.prompt_tokens + asked.new_tokens - 1 > model.context:
        raise UsageError(
            f"{asked.prompt_tokens} prompt tokens and {asked.new_tokens} new ones do not fit in "
            f"the context of {name}, which holds {model.context}"
        )
    for token in asked.prompt:
        if not 0 <= token < (model.vocabulary or 2**31):
            raise UsageError(f"the prompt has the token {token}, which {name} does not know")
    ids = _SEEDED_IDS[: max((model.vocabulary or _SMALLEST_VOCABULARY) - _SEEDED_IDS.start, 0)] or [
        0
    ]
    seeded = (
        ids[(place * 2654435761 >> 8) % len(ids)] for place in range(1, asked.prompt_tokens + 1)
    )
    return list(asked.prompt or seeded)
