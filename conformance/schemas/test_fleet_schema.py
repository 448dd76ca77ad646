"""`drover schema`, under a validator that is not ours."""

import json
import subprocess

import yaml
from jsonschema import Draft7Validator

from support import places

GALLERY = places.ROOT / "crates/drover-pve/tests/drover/gallery"
STRUCTURAL = {
    "misspelt_key_of_drovers",
    "misspelt_option",
    "misspelt_property",
    "number_out_of_range",
    "option_of_another_tool",
    "option_of_the_other_type",
    "parameter_of_a_call",
    "several_at_once",
    "several_beside_a_bad_key",
    "several_beside_a_bad_template",
    "size_with_no_unit",
    "unknown_choice",
    "word_for_a_number",
}


def test_it_takes_the_examples_and_rejects_the_gallerys_structural_mistakes() -> None:
    schema = json.loads(subprocess.run([places.drover(), "schema"], capture_output=True, check=True).stdout)
    Draft7Validator.check_schema(schema)
    validator = Draft7Validator(schema)
    examples = [
        it for it in (yaml.safe_load(path.read_text()) for path in places.ROOT.glob("examples/*.yaml")) if "fleet" in it
    ]
    assert len(examples) == 6
    assert [error.message for example in examples for error in validator.iter_errors(example)] == []
    files = {it.stem: it.read_text().split("---")[2] for it in GALLERY.glob("*.snap")}
    assert {name for name, text in files.items() if not validator.is_valid(yaml.safe_load(text))} == STRUCTURAL
