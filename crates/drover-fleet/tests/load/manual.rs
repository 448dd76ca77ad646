//! The manual's examples stay true.

use crate::guests::shop;

#[test]
fn every_example_loads_without_a_problem() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/fleet-file.md")).unwrap();
    let examples: Vec<_> = manual.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!examples.is_empty());
    let mut project = shop().file(".ssh/id_ed25519.pub", "ssh-ed25519 AAAA");
    project.inputs.home = Some(project.path().to_owned());
    for example in examples {
        let result = if example.starts_with("fleet:") { project.load_exactly(example) } else { project.load(example) };
        assert!(!result.guests().is_empty(), "{example}");
    }
}
