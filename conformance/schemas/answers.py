"""Compares an answer with the `returns` of its call."""

from collections.abc import Iterator
from typing import Any

from schemas.published import SLOTS, Schema

_TYPES: dict[str, tuple[type, ...]] = {
    "array": (list,),
    "boolean": (int, bool),
    "integer": (int,),
    "null": (type(None),),
    "number": (int, float),
    "object": (dict,),
    "string": (str,),
}


def differences(schema: Schema, value: Any, place: str = "") -> Iterator[str]:
    """Each as `field:rule`. The rows of a list share their places."""
    kind = schema.get("type", "object" if "properties" in schema else "any")
    if (kind != "any" and type(value) not in _TYPES[kind]) or (kind == "boolean" and value not in (0, 1)):
        yield f"{place}:type"
    elif schema.get("enum") and value not in schema["enum"]:
        yield f"{place}:enum"
    elif isinstance(value, list):
        for item in value:
            yield from differences(schema.get("items", {}), item, place)
    elif isinstance(value, dict):
        yield from _in_fields(schema, value, f"{place}." if place else "")


def _in_fields(schema: Schema, value: dict[str, Any], prefix: str) -> Iterator[str]:
    fields: dict[str, Schema] = schema.get("properties", {})
    for name, field in fields.items():
        if name not in value and not field.get("optional"):
            yield f"{prefix}{name}:missing"
    for name, item in value.items():
        family = name.rstrip("0123456789")
        published = f"{family}[n]" if family in SLOTS and family != name else name
        other = schema.get("additionalProperties")
        if (field_schema := fields.get(published, other if isinstance(other, dict) else None)) is not None:
            yield from differences(field_schema, item, prefix + published)
        # An object of which the schema names no field is left open by it.
        elif fields:
            yield f"{prefix}{published}:unknown"
