"""Send a message through Apprise. A destination's URL is a secret, and leaves this file only to Apprise."""

import re
from dataclasses import dataclass, field
from typing import Any

from dq_plugin.db.environment import expanded
from dq_plugin.db.errors import DqError, SettingError

_TIMEOUT = 60
"""Seconds. A service that never answers must not keep the database locked."""
_MARKUP = re.compile(r"(?<=[<@])(?=\S)|(?<=\])(?=\()")
"""Where a chat would find a mention, a tag or a link: `<!channel>`, `@everyone`, `[text](address)`."""


@dataclass(frozen=True)
class Destination:
    """A table `[alerts.NAME]` of a checks file."""

    name: str
    url: str = field(repr=False)
    warnings: bool = True
    per: tuple[str, ...] = ()

    def verify(self) -> None:
        """Raise if no message could be sent. This opens no connection."""
        self._service()

    def send(self, title: str, body: str, kind: str) -> None:
        """`kind` is Apprise's: success, warning or failure."""
        service = self._service()
        from apprise.logger import quiet_logs

        with quiet_logs():
            is_sent = service.notify(_inert(body), _inert(title), kind, body_format="text", timeout=_TIMEOUT)
        if not is_sent:
            raise DqError("The service could not be reached, or refused the message.")

    def _service(self) -> Any:
        try:
            from apprise import Apprise
            from apprise.logger import quiet_logs
        except ImportError:
            raise SettingError(
                'Alerts need Apprise. In the project\'s folder, run: pip install ".[alerts]"'
            ) from None

        # Apprise's log would quote the URL.
        with quiet_logs():
            if (service := Apprise.instantiate(expanded(self.url).strip())) is None:
                raise SettingError("Its url is not one that Apprise knows.")
            return Apprise(service)


def _inert(text: str) -> str:
    """A space of no width breaks the markup, and leaves the text looking the same."""
    return _MARKUP.sub("\u200b", text)
