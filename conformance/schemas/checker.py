"""Judges a request's parameters as Proxmox's validation would."""

import re
from collections.abc import Mapping
from functools import cache

from schemas.faults import Fault, choices
from schemas.formats import hangs_together, has_format
from schemas.published import Call, Schema

Value = str | list[str]

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$")
_TYPES = {
    "boolean": re.compile(r"[01]\Z"),
    "integer": re.compile(r"[+-]?\d+$"),
    "number": NUMBER,
    "string": re.compile(""),
}
_BOOLEANS = dict.fromkeys(("1", "on", "yes", "true"), "1") | dict.fromkeys(("0", "off", "no", "false"), "0")


def check_request(call: Call, parameters: Mapping[str, Value]) -> set[Fault]:
    """`parameters` includes those in the path."""
    return _check_object("", call.parameters, parameters)


def check_parameter(call: Call, name: str, value: Value) -> set[Fault]:
    """One parameter, whatever is sent with it."""
    schema = call.parameters.get(name)
    return check_value(name, schema, value) if schema else {Fault(name, "unknown")}


def is_required(schema: Schema) -> bool:
    return not (schema.get("optional") in (1, "1") or "alias" in schema or "type-property" in schema)


def _check_object(prefix: str, schemas: Mapping[str, Schema], values: Mapping[str, Value]) -> set[Fault]:
    faults = {Fault(prefix + name, "missing") for name, it in schemas.items() if name not in values and is_required(it)}
    for name, value in values.items():
        schema = schemas.get(name)
        if schema is None:
            faults.add(Fault(prefix + name, "unknown"))
            continue
        faults |= check_value(prefix + name, schema, value)
        other = schema.get("requires")
        if other and other not in values and Fault(prefix + other, "missing") not in faults:
            faults.add(Fault(prefix + other, "requires"))
    return faults


def check_value(place: str, schema: Schema, value: Value) -> set[Fault]:
    kind = schema.get("type", "string")
    if kind == "array":
        # A lone value counts as a list of one, if Perl takes it as true.
        if value in ("", "0"):
            return {Fault(place, "type", kind)}
        items = enumerate([value] if isinstance(value, str) else value)
        return {fault for index, item in items for fault in check_value(f"{place}[{index}]", schema["items"], item)}
    if isinstance(value, list) and kind == "string" and str(schema.get("format")).endswith("-list"):
        value = ",".join(value)
    if isinstance(value, list) or not _TYPES[kind].match(value):
        return {Fault(place, "type", kind)}
    return _check_format(place, schema, value) or _check_limits(place, schema, value)


def _check_format(place: str, schema: Schema, text: str) -> set[Fault]:
    wanted = schema.get("format")
    if not isinstance(wanted, dict):
        return set() if wanted is None or has_format(wanted, text) else {Fault(place, "format")}
    properties = parse_properties(wanted, text)
    if properties is None:
        return {Fault(place, "format")}
    faults = _check_object(f"{place}.", wanted, properties)
    return faults if faults or hangs_together(schema.get("format_name"), properties) else {Fault(place, "format")}


def _check_limits(place: str, schema: Schema, text: str) -> set[Fault]:
    """Proxmox stops at the first that is broken, in this order."""
    if "pattern" in schema and not perl_pattern(schema["pattern"]).search(text):
        return {Fault(place, "pattern")}
    number = float(text) if NUMBER.match(text) else None
    bounds = [
        ("maxLength", len(text), 1),
        ("minLength", len(text), -1),
        ("maximum", number, 1),
        ("minimum", number, -1),
    ]
    for rule, size, direction in bounds:
        if rule in schema and size is not None and (size - float(schema[rule])) * direction > 0:
            return {Fault(place, rule, str(schema[rule]))}
    allowed = [str(choice) for choice in schema.get("enum") or [text]]
    return set() if text in allowed else {Fault(place, "enum", choices(allowed))}


@cache
def perl_pattern(pattern: str) -> re.Pattern[str]:
    """Proxmox adds the anchors without a group, so in `a|b` each binds to one side only."""
    flagged = re.sub(r"\(\?\^(\w*):", lambda found: "(?i:" if "i" in found[1] else "(?-i:", pattern)
    return re.compile(f"^{flagged}$")


def parse_properties(keys: Mapping[str, Schema], text: str) -> dict[str, str] | None:
    """Splits a property string, and resolves its aliases. None if it breaks the grammar."""
    default = next((key for key, schema in keys.items() if schema.get("default_key")), None)
    properties: dict[str, str] = {}
    for part in filter(str.strip, text.split(",")):
        if pair := re.match(r"([^=]+)=(.+)$", part):
            key, value = pair.groups()
        elif "=" not in part and default:
            key, value = default, part
        else:
            return None
        schema = keys.get(key, {})
        target = str(schema.get("alias", key))
        if keys.get(target, {}).get("type") == "boolean":
            value = _BOOLEANS.get(value.lower().removesuffix("\n"), value)
        entries = {target: value} | ({schema["keyAlias"]: key} if "keyAlias" in schema else {})
        # Perl lets a value without a key replace a `key=0` that came before it.
        replaces_zero = not pair and f"{key}=0" in text.split(",") and properties.get(key) == "0"
        if entries.keys() & properties.keys() and not replaces_zero:
            return None
        properties |= entries
    return properties
