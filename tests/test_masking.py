import json

from hypothesis import given
from hypothesis import strategies as st

from pytest_edgeperf.masking import masked
from pytest_edgeperf.request.texts import flags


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
    assert [start + value for _, start, value in flags(words, lambda _: True)] == words


def test_a_part_of_a_value_is_masked_too():
    assert masked("Bearer s3cr3t-t0k...", {"s3cr3t-t0ken-value": "jwt"}) == "Bearer $jwt..."
