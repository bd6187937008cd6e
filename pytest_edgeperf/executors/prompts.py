"""The prompt of a generation, held against what its model can take."""

from pytest_edgeperf.contract.plans import LanguageModel, NoLanguageModel
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.request.request import Request

# Low ids are special tokens in many vocabularies, and so are the highest.
_LOWEST_SEEDED_ID = 3
_SEEDED_IDS_BELOW = 3000
# What is assumed of a model that does not tell its vocabulary.
_SMALLEST_VOCABULARY = 100
_LARGEST_VOCABULARY = 2**31
# Knuth's multiplier, which scatters consecutive numbers.
_SCATTER = 2654435761


def checked_prompt(request: Request, language_model: LanguageModel | None) -> list[int]:
    """Return the user's prompt, or else a seeded one. A request that does not generate has none.

    Raises UsageError if the model cannot take it.
    """
    asked = request.generation
    if asked is None:
        return []
    name = request.model.name
    if language_model is None:
        why = f"{request.runtime} runs no language models"
        if request.runner:
            why += " through that runner"
        raise NoLanguageModel(request.model, why)
    # The last token is only returned, so it takes no place.
    length = asked.prompt_tokens + asked.new_tokens - 1
    if language_model.context and length > language_model.context:
        raise UsageError(
            f"{asked.prompt_tokens} prompt tokens and {asked.new_tokens} new ones do not fit in "
            f"the context of {name}, which holds {language_model.context}"
        )
    for token in asked.prompt:
        if not 0 <= token < (language_model.vocabulary or _LARGEST_VOCABULARY):
            raise UsageError(f"the prompt has the token {token}, which {name} does not know")
    if asked.prompt:
        return list(asked.prompt)
    return _seeded_prompt(asked.prompt_tokens, language_model.vocabulary or _SMALLEST_VOCABULARY)


def _seeded_prompt(length: int, vocabulary: int) -> list[int]:
    """Make a prompt that is the same in every run."""
    ids = range(_LOWEST_SEEDED_ID, min(vocabulary, _SEEDED_IDS_BELOW)) or range(1)
    return [ids[(place * _SCATTER >> 8) % len(ids)] for place in range(1, length + 1)]
