"""Make a method from its name and settings on the command line."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import dq_plugin as dq
from dq_plugin.db.errors import SettingError
from dq_plugin.db.wording import did_you_mean

if TYPE_CHECKING:
    from dq_plugin.methods.base import Method

METHODS = {
    "scorecard": "Scorecard",
    "mismatch": "Mismatch",
    "cade": "Cade",
    "isolation": "Isolation",
    "forest-net": "ForestNet",
    "bayes": "Bayes",
    "monitor": "Monitor",
}
"""The public class of each method, by its name on the command line and in `dq_models`."""


def method_class(name: str) -> type[Method]:
    if name not in METHODS:
        raise SettingError(f'There is no method "{name}". {did_you_mean(name, METHODS)}')
    found: type[Method] = getattr(dq, METHODS[name])
    return found


def configured(name: str, assignments: Iterable[str], **settings: Any) -> Method:
    """A method with settings from `NAME=VALUE` texts, whose values are JSON, or else plain text."""
    method = method_class(name)
    settings = {key: value for key, value in settings.items() if value is not None}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SettingError(f'"{assignment}" gives no value. Write --set NAME=VALUE.')
        try:
            value = json.loads(text)
        except json.JSONDecodeError:
            value = text
        settings[key.strip().replace("-", "_")] = value
    known = inspect.signature(method).parameters
    for key in settings.keys() - known.keys():
        hint = did_you_mean(key, known, f"Its settings are {', '.join(known)}.")
        raise SettingError(f'Method {name} has no setting "{key}". {hint}')
    for key, parameter in known.items():
        if parameter.default is parameter.empty and key not in settings:
            raise SettingError(f"Method {name} needs --{key}.")
    return method(**settings)
