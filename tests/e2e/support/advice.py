"""The options that a refusal advises, so that a test can apply them."""

import re

SETTING = r"""( and )?(?:`(\w+)=([^`]*)`|(\w+)="([^"]+)"|(\w+)=([^\s,;]+))"""


def advised_options(reason):
    """One dict for each alternative, in the order given. Settings that `and` joins belong together."""
    alternatives = []
    for found in re.finditer(SETTING, reason.partition("; set ")[2]):
        if not (found[1] and alternatives):
            alternatives.append({})
        name, value = (part for part in found.groups()[1:] if part is not None)
        alternatives[-1][name] = value
    return alternatives
