"""Bring a document of an earlier format version up to the current one, a version at a time.

A new key gets, in the last step, the value that older files imply. The readers then know only the current version.
"""

from typing import Any

from cvxreg.io.names import lookalikes
from cvxreg.model_file.values import entry, texts

Document = dict[str, Any]


def upgraded(document: Document, version: int) -> Document:
    for step in _STEPS[version - 1 :]:
        document = step(document)
    return document


def _to_version_2(document: Document) -> Document:
    added: Document = {"na_values": [], "case_control": None, "tolerances": False, "calibration": None}
    return _with_preprocessing(document, added)


def _to_version_3(document: Document) -> Document:
    parameters = entry(document, "parameters", dict)
    if "budget" in parameters:  # a linear model
        document = document | {"parameters": dict.fromkeys(("bounds", "constraints", "penalty")) | parameters}
    names = []
    section = entry(document, "preprocessing", dict | None)
    if section is not None:
        roles = [entry(section, role, str | None) for role in ("target", "id", "weight")]
        names = [*texts(section, "columns"), *filter(None, roles)]
    return _with_preprocessing(document, {"decimal": None, "delimiter": None, "exact_names": lookalikes(names)})


def _with_preprocessing(document: Document, added: Document) -> Document:
    section = entry(document, "preprocessing", dict | None)
    if section is None:
        return document
    return document | {"preprocessing": added | section}


_STEPS = (_to_version_2, _to_version_3)
VERSION = len(_STEPS) + 1
