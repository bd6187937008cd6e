"""The examples in the manual, for tests that run them."""

import re

from tests.support.tools import ROOT


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def example(page, text):
    """The one example that holds this text."""
    (found,) = [code for code in examples(page) if text in code]
    return found
