import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edgeperf.masking import flags, is_credential, masked

CREDENTIALS = "HF_TOKEN token api_key apiKey APIKEY password DB_PASSWD AWS_SECRET_ACCESS_KEY auth"
OPTIONS = "max_tokens tokenizer_path eos_token ms_per_token model_token_cache key_cache author"


@pytest.mark.parametrize("name", [*CREDENTIALS.split(), *OPTIONS.split(), "num_key_value_heads"])
def test_only_names_that_plainly_are_secrets_count_as_such(name):
    assert is_credential(name) == (name in CREDENTIALS.split())


@given(st.text(min_size=6).filter(lambda text: "$" not in text and "K" not in text))
def test_a_value_is_masked_as_it_is_and_as_python_and_json_quote_it(value):
    for form in value, repr(value)[1:-1], json.dumps(value)[1:-1]:
        assert masked(form, {value: "K"}) == "$K"


def test_a_short_value_is_masked_only_as_a_word():
    assert (
        masked("pin 1234. took 51234 or 0.1234", {"1234": "pin"})
        == "pin $pin. took 51234 or 0.1234"
    )


@given(st.lists(st.text("-=ab ")))
def test_the_words_of_a_command_line_can_be_put_together_again(words):
    assert [start + value for _, start, value in flags(words)] == words
