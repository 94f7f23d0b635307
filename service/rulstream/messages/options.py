"""What a user can say about messages whose shape does not tell it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MessageOptions:
    id: str | None = None
    """The field that names the engine."""
    time: str | None = None
    """The field that holds the time."""
    timezone: str | None = None
    """The IANA name of the zone of times that carry no offset."""
    tags: tuple[str, ...] = ()
    """Patterns such as `Line1.{engine}.{sensor}.PV`."""
    good: tuple[str, ...] = ()
    """The quality codes that mean good."""
    in_query: bool = False
    """Whether they are given in a URL, and not on a command line."""

    def named(self, option: str) -> str:
        return f"?{option}=" if self.in_query else f"--{option.replace('_', '-')}"
