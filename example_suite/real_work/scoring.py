"""The word error rate."""

import re


def word_error_rate(heard, said):
    """Give the edits that turn each text into what was said, as a percentage of all words said."""
    edits = sum(map(edits_between, map(words, heard), map(words, said)))
    return 100 * edits / sum(len(words(text)) for text in said)


def words(text):
    return re.findall(r"[a-z']+", text.lower())


def edits_between(one, other):
    costs = list(range(len(other) + 1))
    for row, word in enumerate(one, start=1):
        above = costs
        costs = [row]
        for column, other_word in enumerate(other):
            replaced = above[column] + (word != other_word)
            costs.append(min(replaced, above[column + 1] + 1, costs[-1] + 1))
    return costs[-1]
