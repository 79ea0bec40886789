"""The options that a refusal advises, so that a test can apply them."""

import re

SETTING = r"""([a-z]\w+)=("[^"]+"(?=[ ,;]|$)|[^ ]*?(?=[,;]?(?: |$)))"""


def advised_options(reason):
    """One dict for each alternative, in the order given. Settings that `and` joins belong together."""
    alternatives = []
    advice = reason[reason.index("; set ") :] if "; set " in reason else ""
    for found in re.finditer(f"( and )?{SETTING}", advice):
        if not (found[1] and alternatives):
            alternatives.append({})
        value = found[3]
        alternatives[-1][found[2]] = value[1:-1] if len(value) > 2 and value[0] == value[-1] == '"' else value
    return alternatives
