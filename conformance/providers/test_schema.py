"""What the provider tells of itself, beside bpg's schema."""

import json
from typing import Any

from providers.workspace import Workspace
from support import places

FLAGS = ("required", "optional", "computed", "sensitive", "deprecated")


def kind(attribute: Any) -> Any:
    shape = ["object", {name: kind(it) for name, it in attribute.get("attributes", {}).items()}]
    return {'"object"': shape, '["list", "object"]': ["list", shape]}.get(
        json.dumps(attribute["type"]), attribute["type"]
    )


def attributes(block: Any) -> Any:
    def described(it: Any) -> Any:
        nesting = "single" if it["type"] == "object" else "list"
        nested = {"nested_type": {"attributes": attributes(it), "nesting_mode": nesting}}
        return (nested if it.get("nested_attribute") else {"type": kind(it)}) | {
            flag: True for flag in FLAGS if it.get(flag)
        }

    return {name: described(it) for name, it in block.get("attributes", {}).items()}


def expected(block: Any) -> Any:
    def nested(it: Any) -> Any:
        return {"nesting_mode": it["nesting"], "block": expected(it)} | {
            key: it[key] for key in ["max_items"] if key in it
        }

    blocks = {name: nested(it) for name, it in block.get("blocks", {}).items()}
    parts = {"attributes": attributes(block), "block_types": blocks, "deprecated": block.get("deprecated")}
    return {key: part for key, part in parts.items() if part}


def types(section: Any) -> Any:
    short = {it["also_named"]: it | {"deprecated": False} for it in section.values() if "also_named" in it}
    return {name: {"version": it["schema_version"], "block": expected(it)} for name, it in (section | short).items()}


def plain(value: Any) -> Any:
    return (
        {key: plain(it) for key, it in value.items() if key != "description_kind"} if isinstance(value, dict) else value
    )


def test_the_schema_is_bpgs(space: Workspace) -> None:
    theirs = json.loads(places.shared("terraform-schema.json").read_text())
    space.write("")
    [ours] = plain(json.loads(space.run("providers", "schema", "-json").stdout))["provider_schemas"].values()
    assert ours["provider"]["block"] == expected(theirs["provider"])
    assert ours["resource_schemas"] == types(theirs["resources"])
    assert ours["data_source_schemas"] == types(theirs["data_sources"])
