"""Values at and beyond each limit that a schema sets, and far out where it sets none."""

from collections.abc import Iterator

from schemas.checker import check_value, is_required
from schemas.published import Schema
from schemas.specimens import GROUPS

_FAR = 10**12
_LONG = 4200
_GROUPS_TRIED = 3
_OF_TYPE = {
    "boolean": ["1", "0", "2", "true", "x"],
    "integer": ["1", "0", "100", "+1", "1.5", "1e2", "x"],
    "number": ["1", "0", "1.5", ".5", "1.", "1e1", "x"],
}


def probes(schema: Schema) -> list[str]:
    """Good and bad values alike: the checker says which is which."""
    return list(dict.fromkeys(_probes(schema)))


def good_value(schema: Schema) -> str:
    """Raises if there is none, as when a new pattern needs a new specimen."""
    for value in _probes(schema):
        if value and not check_value("", schema, value):
            return value
    raise LookupError(f"no specimen fits {schema}")


def _probes(schema: Schema) -> Iterator[str]:
    kind = schema.get("type", "string")
    if kind == "array":
        yield from _probes(schema["items"])
    elif isinstance(schema.get("format"), dict):
        yield from _property_strings(schema["format"])
    elif schema.get("enum"):
        yield from map(str, schema["enum"])
        yield from ("unheard-of", str(schema["enum"][0]).swapcase())
    elif kind == "string":
        yield from _texts(schema)
    else:
        yield from _OF_TYPE[kind]
        yield from _numbers(schema)
    yield ""


def _numbers(schema: Schema) -> Iterator[str]:
    for rule, outward in (("minimum", -1), ("maximum", 1)):
        bound = float(schema.get(rule, outward * _FAR))
        steps = (0, 1, 0.5) if schema["type"] == "number" else (0, 1)
        yield from (f"{bound + step * outward:f}".rstrip("0").rstrip(".") for step in steps)


def _texts(schema: Schema) -> Iterator[str]:
    groups = [group for group in GROUPS if not check_value("", schema, group[0])]
    good = groups[0][0] if groups else "a"
    if "pattern" in schema or "format" in schema:
        # The later groups are the more particular ones.
        for first, *others in dict.fromkeys(map(tuple, groups[:1] + groups[-_GROUPS_TRIED:])):
            yield from (first, *others, first[1:], first[:-1], first.upper(), f"{first}!", f"!{first}", f"{first} a")
    yield good
    shortest, longest = int(schema.get("minLength", 1)), int(schema.get("maxLength", _LONG))
    yield from (good[:length].ljust(length, good[-1]) for length in (shortest - 1, shortest, longest, longest + 1))


def least_properties(keys: Schema) -> dict[str, str]:
    """The keys that a property string cannot do without."""
    needed = {key: schema for key, schema in keys.items() if is_required(schema) or key == "cputype"}
    return {key: "host" if key == "cputype" else good_value(schema) for key, schema in needed.items()}


def joined(properties: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in properties.items())


def _property_strings(keys: Schema) -> Iterator[str]:
    least = least_properties(keys)
    yield joined(least)
    for key, schema in keys.items():
        target = schema.get("alias", key)
        others = {name: value for name, value in least.items() if name not in (target, schema.get("keyAlias"))}
        good = least.get(target) or good_value(keys[target])
        if "requires" in schema:
            yield joined(others | {key: good})
            others[schema["requires"]] = good_value(keys[schema["requires"]])
        values = [good, "!"] if "alias" in schema else probes(schema)
        yield from (joined(others | {key: value}) for value in values)
        yield joined(others)
        yield f"{good},{joined(others)}"
        # What a repeated alias does changed within release 9, and no schema tells.
        if "alias" not in schema:
            yield f"{key}={good},{joined(others | {key: good})}"
