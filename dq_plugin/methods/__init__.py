"""The methods that `dq.train` takes. Each loads on first use, as scikit-learn takes a while to."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from dq_plugin.errors import SettingError

if TYPE_CHECKING:
    from dq_plugin.methods.base import Method

METHODS = {
    "scorecard": ("scorecard", "Scorecard"),
    "mismatch": ("anomalies", "Mismatch"),
    "cade": ("anomalies", "Cade"),
    "isolation": ("anomalies", "Isolation"),
    "forest-net": ("anomalies", "ForestNet"),
    "bayes": ("bayes", "Bayes"),
    "monitor": ("monitor", "Monitor"),
}
"""The package and class of each method, by its name on the command line and in `dq_models`."""


def method_class(name: str) -> type[Method]:
    if name not in METHODS:
        raise SettingError(f'There is no method "{name}". Choose from {", ".join(METHODS)}.')
    package, class_name = METHODS[name]
    found: type[Method] = getattr(import_module(f"{__name__}.{package}"), class_name)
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
        raise SettingError(f'Method {name} has no setting "{key}". Its settings are {", ".join(known)}.')
    for key, parameter in known.items():
        if parameter.default is parameter.empty and key not in settings:
            raise SettingError(f"Method {name} needs --{key}.")
    return method(**settings)
