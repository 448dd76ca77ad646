//! A VM's processors.

use crate::invalid::Invalid;
use crate::platform::Rules;
use crate::properties::Properties;
use crate::tables::vocabulary::*;
use crate::text::is_truthy;

pub(in crate::tables) static OPTIONS: &[OptionSpec] = &[
    option("affinity", named("pve-cpuset"), "Cores of the node that the VM may run on"),
    option("cores", INTEGER.at_least(1).or("1"), "Cores in each socket"),
    option("cpu", made_of(&CPU).called("pve-vm-cpu-conf"), "Processor that the guest sees"),
    option("cpulimit", NUMBER.within(0, 128).or("0"), "Cap on processor time, in cores; 0 for none"),
    // No default: it follows the node's cgroup version.
    option("cpuunits", INTEGER.within(1, 262_144), "Its share of processor time when guests compete"),
    option("numa", OFF_BY_DEFAULT, "Show the guest a NUMA layout, as hot-plugging memory needs"),
    family("numa", 8, made_of(&NUMA_NODE), "One node of that NUMA layout"),
    option("smp", INTEGER.at_least(1).or("1"), "Old name of sockets").stored_as("sockets"),
    option("sockets", INTEGER.at_least(1).or("1"), "How many processors it has"),
    option("vcpus", INTEGER.at_least(1), "How many of its cores are plugged in; all if unset"),
];

static NUMA_NODE: Format = Format::of(&[&[
    property("cpus", matching(&RANGES).list(), "The VM's cores that belong to it").required(),
    property("hostnodes", matching(&RANGES).list(), "NUMA nodes of the host that back it"),
    property("memory", NUMBER, "Its part of the memory in MiB"),
    property("policy", one_of(&["preferred", "bind", "interleave"]), "How its memory is drawn from those nodes"),
]]);
pub(super) static RANGES: Pattern =
    Pattern::new("[0-9]+(-[0-9]+)?(;[0-9]+(-[0-9]+)?)*", "a list of numbers and ranges, such as 2;10-20");

static CPU: Format = Format::of(&[&[
    // No default: it is `kvm64` only on x86 with `kvm` on.
    property("cputype", TEXT.hint(A_MODEL), "Model to emulate, or host for the node's own").bare(),
    property("flags", matching(&FLAG_SWITCHES).list(), "Features to add to the model or take from it"),
    property("guest-phys-bits", INTEGER.within(32, 64), "Address bits that the guest can really use").since(V9),
    property("hidden", OFF_BY_DEFAULT, "Keep from the guest that it runs under KVM"),
    property("hv-vendor-id", matching(&HYPERVISOR_VENDOR), "Hypervisor's name as Windows sees it"),
    property("level", INTEGER.within(0, 4_294_967_295), "Highest basic CPUID leaf that the guest may ask for")
        .since(V9),
    property("phys-bits", named("pve-phys-bits"), "Address bits that the processor claims to have"),
    property("reported-model", one_of(MODELS).in_v8_without(MODELS_SINCE_V9), "For custom models only, never a VM"),
]])
.checked_by(check_cpu);
const A_MODEL: &str = "a CPU model such as host, x86-64-v2-AES or EPYC, or custom- and the name of your own";
static FLAG_SWITCHES: Pattern =
    Pattern::new("[+-][[:word:].-]+(;[+-][[:word:].-]+)*", "a list of flags, each after + or -, such as +aes;-pcid");
static HYPERVISOR_VENDOR: Pattern = Pattern::new("[[:alnum:]]{1,12}", "up to 12 letters and digits");

fn check_cpu(cpu: &Properties, rules: Rules) -> Result<(), Invalid> {
    let Some(model) = cpu.get("cputype").filter(|model| is_truthy(model)) else {
        return Err(Invalid::at("cputype", "CPU is missing cputype\n"));
    };
    // Only the cluster knows its custom models.
    if !model.starts_with("custom-") && !is_built_in(model, rules) {
        let message = format!("Built-in cputype '{model}' is not defined (missing 'custom-' prefix?)\n");
        return Err(Invalid::at("cputype", message));
    }
    let allowed = if rules.are_v8() { FLAGS_IN_V8 } else { FLAGS };
    let is_allowed = |switch: &str| switch.strip_prefix(['+', '-']).is_some_and(|flag| allowed.contains(&flag));
    if cpu.get("flags").is_some_and(|switches| !switches.split(';').all(is_allowed)) {
        let message = format!("VM-specific CPU flags must be a subset of: {}\n", allowed.join(", "));
        return Err(Invalid::at("flags", message));
    }
    if cpu.has("reported-model") {
        let message = "Property 'reported-model' not allowed in VM-specific CPU config.\n";
        return Err(Invalid::at("reported-model", message));
    }
    Ok(())
}

fn is_built_in(model: &str, rules: Rules) -> bool {
    let is_too_new = rules.are_v8() && MODELS_SINCE_V9.contains(&model);
    GENERIC_MODELS.contains(&model) || (MODELS.contains(&model) && !is_too_new)
}

/// The flags that a VM may switch, in the order of each release's error message.
#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "aes", "amd-no-ssb", "amd-ssbd", "hv-evmcs", "hv-tlbflush", "ibpb", "md-clear", "nested-virt", "pcid", "pdpe1gb",
    "spec-ctrl", "ssbd", "virt-ssbd",
];
#[rustfmt::skip]
const FLAGS_IN_V8: &[&str] = &[
    "pcid", "spec-ctrl", "ibpb", "ssbd", "virt-ssbd", "amd-ssbd", "amd-no-ssb", "pdpe1gb", "md-clear", "hv-tlbflush",
    "hv-evmcs", "aes",
];

/// Proxmox's own models, which suit processors of any maker.
const GENERIC_MODELS: &[&str] = &["x86-64-v2", "x86-64-v2-AES", "x86-64-v3", "x86-64-v4"];

/// QEMU's models, sorted without regard to case.
#[rustfmt::skip]
const MODELS: &[&str] = &[
    "486", "a64fx", "athlon", "Broadwell", "Broadwell-IBRS", "Broadwell-noTSX", "Broadwell-noTSX-IBRS",
    "Cascadelake-Server", "Cascadelake-Server-noTSX", "Cascadelake-Server-v2", "Cascadelake-Server-v4",
    "Cascadelake-Server-v5", "ClearwaterForest", "Conroe", "Cooperlake", "Cooperlake-v2", "core2duo", "coreduo",
    "cortex-a35", "cortex-a53", "cortex-a55", "cortex-a57", "cortex-a710", "cortex-a72", "cortex-a76", "EPYC",
    "EPYC-Genoa", "EPYC-Genoa-v2", "EPYC-IBPB", "EPYC-Milan", "EPYC-Milan-v2", "EPYC-Milan-v3", "EPYC-Rome",
    "EPYC-Rome-v2", "EPYC-Rome-v3", "EPYC-Rome-v4", "EPYC-Rome-v5", "EPYC-Turin", "EPYC-v3", "EPYC-v4", "EPYC-v5",
    "GraniteRapids", "GraniteRapids-v2", "GraniteRapids-v3", "Haswell", "Haswell-IBRS", "Haswell-noTSX",
    "Haswell-noTSX-IBRS", "host", "Icelake-Client", "Icelake-Client-noTSX", "Icelake-Server", "Icelake-Server-noTSX",
    "Icelake-Server-v3", "Icelake-Server-v4", "Icelake-Server-v5", "Icelake-Server-v6", "Icelake-Server-v7",
    "IvyBridge", "IvyBridge-IBRS", "KnightsMill", "kvm32", "kvm64", "max", "Nehalem", "Nehalem-IBRS", "neoverse-n1",
    "neoverse-n2", "neoverse-v1", "Opteron_G1", "Opteron_G2", "Opteron_G3", "Opteron_G4", "Opteron_G5", "Penryn",
    "pentium", "pentium2", "pentium3", "phenom", "qemu32", "qemu64", "SandyBridge", "SandyBridge-IBRS",
    "SapphireRapids", "SapphireRapids-v2", "SapphireRapids-v3", "SapphireRapids-v4", "SierraForest", "SierraForest-v2",
    "SierraForest-v3", "Skylake-Client", "Skylake-Client-IBRS", "Skylake-Client-noTSX-IBRS", "Skylake-Client-v4",
    "Skylake-Server", "Skylake-Server-IBRS", "Skylake-Server-noTSX-IBRS", "Skylake-Server-v4", "Skylake-Server-v5",
    "Westmere", "Westmere-IBRS",
];
#[rustfmt::skip]
const MODELS_SINCE_V9: &[&str] = &[
    "a64fx", "ClearwaterForest", "cortex-a35", "cortex-a53", "cortex-a55", "cortex-a57", "cortex-a710", "cortex-a72",
    "cortex-a76", "EPYC-Genoa-v2", "EPYC-Milan-v3", "EPYC-Rome-v5", "EPYC-Turin", "EPYC-v5", "GraniteRapids-v2",
    "GraniteRapids-v3", "Icelake-Server-v7", "neoverse-n1", "neoverse-n2", "neoverse-v1", "SapphireRapids-v3",
    "SapphireRapids-v4", "SierraForest", "SierraForest-v2", "SierraForest-v3",
];
