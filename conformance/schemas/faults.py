"""What can be wrong with a parameter, and how to read that from Proxmox's messages."""

import re
from typing import NamedTuple


class Fault(NamedTuple):
    place: str
    """A parameter, or a key in one: `net0.tag`."""
    rule: str
    limit: str = ""
    """The type, the bound or the choices that the rule asks for."""


def choices(values: list[str]) -> str:
    """Proxmox's order of them varies."""
    return " ".join(sorted(set(values)))


_MESSAGES = {
    "unknown": r"property is not defined in schema",
    "missing": r"property is missing and it is not optional",
    "requires": r"missing property (?:required by|- '.*' requires)",
    "type": r"type check \('(\w+)'\) failed",
    "pattern": r"value does not match the regex pattern",
    "maxLength": r"value may only be (\d+) characters long",
    "minLength": r"value must be at least (\d+) characters long",
    "maximum": r"value must have a maximum value of (\S+)",
    "minimum": r"value must have a minimum value of (\S+)",
    "enum": r"(?s)value '.*' does not have a value in the enumeration '(.*)'",
    "format": r"invalid format - ",
}
_IN_PROPERTY_STRING = "invalid format - format error\n"


def read_refusal(place: str, message: str) -> set[Fault]:
    """The faults that one entry of an answer's `errors` tells of."""
    if message.startswith(_IN_PROPERTY_STRING):
        _, *parts = re.split(rf"(?m)^({re.escape(place)}\.[^:]+): ", message)
        return {fault for pair in zip(parts[::2], parts[1::2], strict=True) for fault in read_refusal(*pair)}
    for rule, pattern in _MESSAGES.items():
        if found := re.match(pattern, message):
            limit = "".join(found.groups())
            return {Fault(place, rule, choices(limit.split(", ")) if rule == "enum" else limit)}
    return {Fault(place, "other", message)}
