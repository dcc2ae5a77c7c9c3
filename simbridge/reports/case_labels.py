"""Short chart labels for a suite's cases."""

import re
from collections.abc import Iterable

_SWEEP_CASE = re.compile(r"(.*?)\[([\w.]+=.*)\]")
_SETTING_SEPARATOR = re.compile(r", (?=[\w.]+=)")
_DOTTED_KEY = re.compile(r"^[\w.]*?(\w+)=")


def shorten_case_names(case_names: Iterable[str]) -> dict[str, str]:
    """Return a label for each of `case_names`, or the full names if short labels would be ambiguous.

    A sweep's case is named `name[a.b=1, c=2]`. A label omits the components that all cases share, and the
    table prefix of each key.
    """
    components_by_case = {name: _split_case_name(name) for name in case_names}
    shared = set.intersection(*map(set, components_by_case.values())) if components_by_case else set()
    labels = {
        name: ", ".join(_DOTTED_KEY.sub(r"\1 ", text) for text in components if text not in shared)
        or components[0]
        for name, components in components_by_case.items()
    }
    return labels if len(set(labels.values())) == len(labels) else {name: name for name in labels}


def _split_case_name(name: str) -> list[str]:
    match = _SWEEP_CASE.fullmatch(name)
    return [match[1], *_SETTING_SEPARATOR.split(match[2])] if match else [name]
