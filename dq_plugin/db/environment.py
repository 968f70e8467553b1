"""Take the secrets in an address from environment variables."""

import os
import re
from collections.abc import Callable

from dq_plugin.db.errors import SettingError

VARIABLE = re.compile(r"\$\{(\w+)\}")
"""Only with braces, as a password may hold a dollar sign."""


def expanded(text: str, encode: Callable[[str], str] = str) -> str:
    """The text with each `${NAME}` replaced by that variable's value."""
    for name in VARIABLE.findall(text):
        if not os.environ.get(name):
            raise SettingError(f"The environment variable {name} is not set.")
    return VARIABLE.sub(lambda found: encode(os.environ[found[1]]), text)
