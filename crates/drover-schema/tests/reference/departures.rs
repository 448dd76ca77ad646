//! Where the tables differ from the published schemas, and why.

/// Differences that have one reason.
pub(crate) struct Departure {
    reason: &'static str,
    /// Each is `<releases> <guest type> <subject>: <what the tables say>`. `{a,b}` stands for either word.
    differences: &'static [&'static str],
}

impl Departure {
    /// Every single difference, with the reason for it.
    pub(crate) fn lines(&self) -> impl Iterator<Item = (String, &'static str)> {
        self.differences.iter().flat_map(|line| expand(line)).map(|line| (line, self.reason))
    }
}

fn expand(line: &str) -> Vec<String> {
    let Some((before, rest)) = line.split_once('{') else { return vec![line.to_owned()] };
    let (words, after) = rest.split_once('}').unwrap();
    words.split(',').flat_map(|word| expand(&format!("{before}{word}{after}"))).collect()
}

/// Properties that the newest packages call otherwise than both schemas do: our name, then theirs.
pub(crate) const RENAMED: &[(&str, &str)] = &[("freeze-fs", "freeze-fs-on-backup")];

/// The newest packages refuse more control characters in the first two, and a comma in the last.
pub(crate) const NARROWED_PATTERNS: [&str; 3] = ["9 lxc entrypoint", "9 lxc env", "9 qemu serial[n]"];

pub(crate) const DEPARTURES: &[Departure] = &[
    Departure {
        reason: "the packages of release 9 have moved on since its schema was published",
        differences: &[
            "9 qemu efidisk0.ms-cert: choices +2023k",
            "9 qemu net[n].host-tunnel: only here",
            "9 lxc {rootfs,mp[n]}.idmap: only here",
            "{8,9} qemu agent.freeze-fs-on-backup: aliases freeze-fs-on-backup guest-fsfreeze",
        ],
    },
    Departure {
        reason: "Proxmox writes these into configs, although the schema leaves them out",
        differences: &[
            "{8,9} lxc {parent,snaptime}: only here",
            "8 qemu {meta,parent,runningcpu,runningmachine,snaptime,vmstate}: only here",
            "8 qemu meta.{creation-qemu,ctime}: only here",
            "8 qemu runningmachine.{enable-s3,enable-s4,type,viommu}: only here",
        ],
    },
    Departure {
        reason: "Proxmox parses this by hand, but it has properties like any other",
        differences: &["9 {qemu,lxc} startup.{order,up,down}: only here"],
    },
    Departure {
        reason: "raw LXC lines are never sent, so their rows need no type of their own",
        differences: &["{8,9} lxc lxc: type string"],
    },
    Departure {
        reason: "its format is checked first and is the stricter, so the pattern never shows",
        differences: &["{8,9} qemu bootdisk: no pattern"],
    },
    Departure {
        reason: "the schema names no default, but Proxmox's code treats absence as this value",
        differences: &[
            "{8,9} qemu {agent,freeze}: default 0",
            "{8,9} qemu memory: default 512",
            "8 qemu ostype: default other",
            "9 qemu smbios1.base64: default 0",
            "{8,9} qemu {ide,sata,scsi,virtio}[n].{backup,detect_zeroes}: default 1",
            "{8,9} qemu {ide,sata,scsi,virtio}[n].discard: default ignore",
            "{8,9} qemu {ide,sata,scsi,virtio}[n].snapshot: default 0",
            "{8,9} qemu {ide,sata,scsi}[n].ssd: default 0",
            "{8,9} qemu {scsi,virtio}[n].{iothread,ro}: default 0",
            "9 qemu cdrom.{backup,detect_zeroes}: default 1",
            "9 qemu cdrom.discard: default ignore",
            "9 qemu cdrom.{snapshot,ssd}: default 0",
            "{8,9} {qemu,lxc} net[n].{firewall,link_down}: default 0",
            "{8,9} lxc {rootfs,mp[n]}.{quota,ro}: default 0",
            "{8,9} lxc mp[n].backup: default 0",
            "{8,9} lxc net[n].type: default veth",
            "9 lxc net[n].host-managed: default 0",
        ],
    },
    Departure {
        reason: "what absence means depends on the node, the cluster or other options",
        differences: &[
            "{8,9} {qemu,lxc} {bwlimit,cpuunits}: no default",
            "{8,9} qemu vga.type: no default",
            "9 qemu {boot.legacy,cpu.cputype,ipconfig[n].ip,ipconfig[n].ip6}: no default",
        ],
    },
    Departure {
        reason: "the schema gives what create stores, which is not what a config without the key means",
        differences: &["{8,9} lxc {arch,swap}: no default", "{8,9} qemu vmgenid: no default"],
    },
    Departure {
        reason: "the schema's default cannot be sent: it is below the minimum, or not allowed for a VM",
        differences: &["{8,9} qemu vcpus: no default", "9 qemu cpu.reported-model: no default"],
    },
    Departure {
        reason: "a required property cannot be left out",
        differences: &["9 qemu intel-tdx.attestation: no default"],
    },
];
