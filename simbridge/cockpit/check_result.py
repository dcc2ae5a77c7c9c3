"""The result of one pre-flight or signal check."""

from dataclasses import dataclass
from typing import Literal

type CheckStatus = Literal["good", "note", "bad"]


@dataclass(frozen=True)
class CheckResult:
    """The `status` of `subject`, such as "Brake", with an explanatory `text`."""

    subject: str
    status: CheckStatus
    text: str

    def to_json(self) -> dict[str, str]:
        """Return an item of the `preflight` list in run.json."""
        return {"subject": self.subject, "verdict": self.status, "words": self.text}
