//! A scene's guests, put in place with no task.

use drover_schema::{GuestKind, lookup};

use super::reader::{Allowance, Fields, Read, Value, numbered};
use crate::backend::{Backend, lock};
use crate::cluster::{Config, MIB, ROOT, Vmid};
use crate::disk::{Disk, is_disk_key, is_unused_key};
use crate::options;
use crate::params::like;
use crate::raw_lines;
use crate::refusal::{Outcome, fail};
use crate::request_log::MASK;
use crate::scope::Scope;

const MOST_GUESTS: usize = 10_000;
/// With every `count` written out, and this much added for each option.
const MOST_CONFIG_BYTES: usize = 32 << 20;
const OPTION_BYTES: usize = 64;
const LAST_VMID: Vmid = 999_999_999;

/// One entry of the list, which stands for `count` guests.
struct Series<'a> {
    kind: GuestKind,
    options: Vec<Value<'a>>,
    raw_lines: String,
    pool: Option<Value<'a>>,
    is_running: bool,
    whole: Value<'a>,
}

pub(super) fn add(scene: &Fields<'_>, backend: &Backend) -> Read {
    let mut guests = Allowance::new(MOST_GUESTS, "guests");
    let mut bytes = Allowance::new(MOST_CONFIG_BYTES, "bytes of guests' configs");
    let mut counted = Vec::new();
    for entry in scene.items("guests") {
        let entry = entry.fields(&["type", "vmid", "count", "node", "pool", "running", "config"])?;
        let (count, series) = (guests.count(&entry)?, Series::read(&entry)?);
        let weight =
            series.options.iter().map(|option| Ok(option.text()?.len() + OPTION_BYTES)).sum::<Read<usize>>()?;
        bytes.spend((weight + series.raw_lines.len()).saturating_mul(count), entry.whole)?;
        counted.push((entry, count, series));
    }
    let all_nodes: Vec<String> = lock(&backend.state).cluster.nodes.keys().cloned().collect();
    for (entry, count, series) in counted {
        let first = entry.need("vmid")?.number(100..=LAST_VMID + 1 - count as Vmid)?;
        let named: Vec<String> = entry.names("node", |node| all_nodes.iter().any(|known| known == node))?;
        let nodes = if named.is_empty() { &all_nodes } else { &named };
        for ((number, vmid), node) in (1..=count).zip(first..).zip(nodes.iter().cycle()) {
            series.place(&mut Scope::new(backend, ROOT, node), number, vmid)?;
        }
    }
    Ok(())
}

impl<'a> Series<'a> {
    fn read(entry: &Fields<'a>) -> Read<Self> {
        let named = entry.need("type")?.text_that(|text| matches!(text, "qemu" | "lxc"), "qemu or lxc")?;
        let kind = if named == "qemu" { GuestKind::Qemu } else { GuestKind::Lxc };
        let all = entry.or("config", Vec::new(), Value::entries)?;
        let (raw, options): (Vec<_>, _) = all.into_iter().partition(|it| it.name.starts_with("lxc."));
        Ok(Self {
            kind,
            options,
            raw_lines: raw.into_iter().map(|option| lines_of(kind, option)).collect::<Read<_>>()?,
            pool: entry.get("pool"),
            is_running: entry.or("running", false, Value::flag)?,
            whole: entry.whole,
        })
    }

    fn place(&self, scope: &mut Scope<'_>, number: usize, vmid: Vmid) -> Read {
        let filled = |value: Value<'_>| Ok(numbered(value.text()?, number).replace("{vmid}", &vmid.to_string()));
        self.whole.blame(scope.require_free_vmid(vmid))?;
        let mut config = Config::default();
        for &option in &self.options {
            let text = filled(option)?;
            if number == 1 || text != option.text()? {
                self.check(scope, option, &text)?;
            }
            config.set(option.name, text);
        }
        let is_template = config.is_template();
        if is_template && self.is_running {
            return self.whole.mistake("a template cannot be running");
        }
        for &option in &self.options {
            let (key, text) = (option.name, config.remove(option.name).unwrap_or_default());
            let stored = match key {
                "cipassword" => Ok(MASK.to_owned()),
                _ if options::is_in(key, "net") => with_address(scope, self.kind, key, &text),
                _ if is_disk_key(self.kind, key) || is_unused_key(key) => Disk::parse(self.kind, key, &text)
                    .and_then(|disk| with_volume(scope, self.kind, vmid, disk, is_template)),
                _ => Ok(text),
            };
            config.set(key, option.blame(stored)?);
        }
        config.set(raw_lines::KEY, &self.raw_lines);
        self.whole.blame(scope.write_config(self.kind, vmid, &config))?;
        if self.is_running {
            scope.set_running(vmid, true);
        }
        if let Some(pool) = self.pool {
            let id = filled(pool)?;
            if !scope.access.join_pool(&id, vmid) {
                return pool.mistake(format!("the pool `{id}` is not among `pools`"));
            }
        }
        Ok(())
    }

    fn check(&self, scope: &Scope<'_>, option: Value<'_>, text: &str) -> Read {
        let (kind, key, release) = (self.kind, option.name, scope.release);
        let Some(spec) = lookup(kind, key).filter(|_| options::exists(kind, key, release) && key != "cdrom") else {
            return option.mistake(format!("a {kind} config has no `{key}` in release {}", release.major()));
        };
        spec.validate(key, text, release)
            .or_else(|invalid| option.mistake(format!("`{key}`: {}", invalid.to_string().trim_end())))
    }
}

/// A list repeats the key, and nothing at all is one line with no value.
fn lines_of(kind: GuestKind, option: Value<'_>) -> Read<String> {
    if kind != GuestKind::Lxc || !like!(r"lxc\.[a-z0-9_.-]{1,100}\z")(option.name) {
        return option.mistake(format!("a {kind} config has no `{}`", option.name));
    }
    let line =
        |item: Value<'_>| Ok(format!("{}: {}\n", option.name, item.text_that(|it| !it.contains('\n'), "one line")?));
    let lines = option.items().into_iter().map(line).collect::<Read<String>>()?;
    Ok(if lines.is_empty() { format!("{}: \n", option.name) } else { lines })
}

fn with_address(scope: &mut Scope<'_>, kind: GuestKind, key: &str, text: &str) -> Outcome<String> {
    let mut card = options::interpret(kind, key, text)?;
    let name = if kind == GuestKind::Qemu { "macaddr" } else { "hwaddr" };
    if card.get(name).is_none() {
        card.set(name, scope.new_mac());
    }
    Ok(options::reprint(kind, key, &card))
}

/// `storage:size` and `storage:cloudinit` are allocated, as a create would. Any other volume must be there.
fn with_volume(
    scope: &mut Scope<'_>,
    kind: GuestKind,
    vmid: Vmid,
    mut disk: Disk,
    is_template: bool,
) -> Outcome<String> {
    let Some(id) = disk.storage().map(str::to_owned) else { return Ok(disk.print()) };
    let storage = scope.storage(&id)?;
    let is_cloud_init = disk.is_cloud_init();
    let (name, format, size) = match disk.to_allocate() {
        _ if is_cloud_init => {
            let format = if storage.kind.supports_format("qcow2") { "qcow2" } else { "raw" };
            (storage.volume_name(vmid, &format!("vm-{vmid}-cloudinit"), format), format.to_owned(), 4 * MIB)
        }
        Some((_, size)) => {
            let usual = if kind == GuestKind::Lxc { storage.kind.container_format(size) } else { "raw" };
            let format = disk.get("format").unwrap_or(usual);
            (storage.next_volume_name(scope.node, vmid, format), format.to_owned(), size)
        }
        None => return scope.volume_size(disk.volume()).map(|_| disk.print()),
    };
    let content = if kind == GuestKind::Qemu { "images" } else { "rootdir" };
    if !storage.allows(content) {
        fail!("storage '{id}' does not have the content type '{content}'");
    }
    let mut volume = scope.create_volume(&id, name, &format, size, &mut Vec::new())?;
    if is_cloud_init {
        disk.properties.set("media", "cdrom");
    } else if !is_unused_key(&disk.key) {
        disk.set_size(size);
        if is_template && scope.can_become_base(&volume) {
            volume = scope.make_base(&volume)?;
        }
    }
    disk.properties.remove("format");
    disk.set_volume(&volume);
    Ok(disk.print())
}
