//! How much input is taken. The reference lists these, with those of `drover_yaml`.

/// Guests in one fleet: five times the largest clusters in use.
pub(crate) const MAX_GUESTS: usize = 50_000;

/// YAML files in one fleet.
pub(crate) const MAX_FILES: usize = 2_000;

/// The length of a chain of includes, profiles or variables. Each link is a level of recursion.
pub(crate) const MAX_CHAIN: usize = 32;

/// How deep a value and the variables that it uses may nest, all added up.
pub(crate) const MAX_EVALUATION_DEPTH: usize = 200;

/// The length of a fleet's name or a guest's key. No DNS name is longer.
pub(crate) const MAX_NAME_BYTES: usize = 253;

/// What `from_file` or `from_command` may give. Proxmox takes no request that is larger.
pub(crate) const MAX_VALUE_BYTES: usize = 1 << 20;

/// The length of one value that holds Jinja.
pub(crate) const MAX_TEMPLATE_BYTES: usize = 64 << 10;

/// The names, values and operators of one template. Compiling a chain of them recurses once for each.
pub(crate) const MAX_TEMPLATE_TOKENS: usize = 1_000;

/// The steps that one template may take. A usual one takes fewer than 20, and a list of 10,000 hosts 400,000.
pub(crate) const TEMPLATE_FUEL: u64 = 1_000_000;

/// The same for a whole file, such as a salt-cloud map.
pub(crate) const FILE_FUEL: u64 = 4 * TEMPLATE_FUEL;

/// Places with a problem. Nobody reads more.
pub(crate) const MAX_PROBLEMS: usize = 1_000;

/// Mistyped names for which a near one is looked for. Later ones get general help.
pub(crate) const MAX_SUGGESTIONS: usize = 100;

/// The size of a fleet with everything written out for each guest. It bounds what the other limits multiply up to.
pub(crate) const MAX_WEIGHT: usize = 256 << 20;

/// What a key or value of a guest weighs besides its text. Weights are near the memory that a thing takes.
pub(crate) const VALUE_WEIGHT: usize = 96;

/// The same in a file's tree, where its place is kept too.
pub(crate) const NODE_WEIGHT: usize = 256;

/// What one step of a template weighs.
pub(crate) const FUEL_WEIGHT: usize = 16;

/// What a problem weighs, for each guest that has it.
pub(crate) const PROBLEM_WEIGHT: usize = 1_024;

/// Each limit, in words.
pub fn listed() -> Vec<(&'static str, String)> {
    let mib = |bytes: usize| format!("{} MiB", bytes >> 20);
    vec![
        ("Guests", MAX_GUESTS.to_string()),
        ("YAML files", MAX_FILES.to_string()),
        ("One YAML file", mib(drover_yaml::MAX_BYTES)),
        ("The same, with aliases written out", mib(drover_yaml::MAX_EXPANDED_BYTES)),
        ("Nesting of lists and maps", drover_yaml::MAX_DEPTH.to_string()),
        ("The same, added up through the variables that a value uses", MAX_EVALUATION_DEPTH.to_string()),
        ("A chain of includes, profiles or variables", MAX_CHAIN.to_string()),
        ("A fleet's name or a guest's key", format!("{MAX_NAME_BYTES} bytes")),
        ("A value from a file or command", mib(MAX_VALUE_BYTES)),
        ("A template", format!("{} KiB", MAX_TEMPLATE_BYTES >> 10)),
        ("Its names, values and operators", MAX_TEMPLATE_TOKENS.to_string()),
        ("Its steps", TEMPLATE_FUEL.to_string()),
        ("The fleet, with all that each guest inherits and renders written out", mib(MAX_WEIGHT)),
        ("Places with a problem", MAX_PROBLEMS.to_string()),
    ]
}
