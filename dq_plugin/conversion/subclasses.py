"""Keep a subclass that predicts in its own way from being converted as its parent."""

import re
from typing import Any

from dq_plugin.db.errors import ModelError

_HARMLESS = re.compile(r"^__|fit|params|^score$|^set_|support|feature_names|tags|repr|metadata")
"""Methods that have no part in the prediction of a fitted model, or that the converters call themselves."""


def require_inherited(model: Any) -> None:
    """Refuse a model that replaces a method of a library's class, in its class or on itself."""
    classes = type(model).__mro__
    parents = [each for each in classes if each.__module__.startswith(("sklearn.", "lightgbm.", "xgboost."))]
    own = [vars(each) for each in classes if each not in parents]
    for namespace in (*own, getattr(model, "__dict__", {})):
        for name, member in namespace.items():
            is_code = callable(member) or hasattr(member, "__get__")
            parent = next((each for each in parents if callable(getattr(each, name, None))), None)
            if is_code and parent and not _HARMLESS.search(name):
                raise ModelError(
                    f"{type(model).__name__} overrides {parent.__name__}.{name}, and Python code has no ONNX "
                    f"form. Register a plain {parent.__name__}, and write the change in a view."
                )
