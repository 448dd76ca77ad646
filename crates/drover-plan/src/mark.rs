//! The ownership mark: one HTML comment in a guest's description. This is a stored format.

use std::collections::BTreeSet;
use std::fmt;

use drover_schema::DiskSize;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Serialize;

const OPENING: &str = "<!-- drover:";
const CLOSING: &str = "-->";
const VERSION: u32 = 1;
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':').remove(b'/').remove(b',');

/// How every fleet's index tag begins.
pub const INDEX_TAG_PREFIX: &str = "drover-";

/// The guest has yet to get what only a new guest gets.
pub(crate) const CONFIGURE: &str = "configure";
/// A password that cannot be read back has yet to be sent.
pub(crate) const SECRETS: &str = "secrets";
/// The guest has yet to be started for the first time.
pub(crate) const START: &str = "start";
/// A new clone has yet to get to its node and storage.
pub(crate) const PLACE: &str = "place";
/// The guest is shut down only for a while.
pub(crate) const RESTART: &str = "restart";
/// A rebuild has put the new boot volume in place, and has yet to free the old one.
pub(crate) const FREE: &str = "free";
/// The guest has been started or moved, and has yet to be seen ready.
pub(crate) const WAIT: &str = "wait";
/// The guest's bootstrap has yet to get to its end.
pub(crate) const BOOTSTRAP: &str = "bootstrap";

/// The fields that a mark has only while some work needs them.
#[derive(Clone, Copy)]
pub(crate) enum Memo {
    /// The node that a new clone is bound for.
    Node,
    /// The storage that a new clone's disks are bound for.
    Storage,
    /// Each volume that drover detached, with the slot that it had.
    Detached,
    /// The slot whose seed image is being replaced. Until this goes, there may be seeds that nothing refers to.
    Seed,
    /// The drives that Proxmox may have added to the boot order.
    Unbootable,
    /// The boot volume that a rebuild replaces.
    OldVolume,
    /// What the new one is made from.
    NewSource,
    /// The system that Proxmox found on a container's new root volume.
    NewSystem,
    /// How many steps of its bootstrap are done, and a digest of their labels.
    Steps,
    /// The public key that its SSH server had when drover first logged in.
    HostKey,
    /// The tool that began a guest of no fleet.
    Maker,
}

impl Memo {
    fn prefix(self) -> &'static str {
        match self {
            Self::Node => "to=",
            Self::Storage => "on=",
            Self::Detached => "detached=",
            Self::Seed => "seed=",
            Self::Unbootable => "unbootable=",
            Self::OldVolume => "old=",
            Self::NewSource => "new-from=",
            Self::NewSystem => "new-ostype=",
            Self::Steps => "steps=",
            Self::HostKey => "hostkey=",
            Self::Maker => "by=",
        }
    }
}

/// A volume that drover took out of a slot. Proxmox gives a freed volume's name to the next, so its size is kept too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Detached {
    pub(crate) slot: String,
    pub(crate) size: Option<DiskSize>,
    pub(crate) volume: String,
}

/// Says whose guest this is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Mark {
    /// The fleet.
    pub fleet: String,
    /// The guest's key.
    pub guest: String,
    /// The guest that it was written on. On any other it is a copy, and gives no ownership.
    pub vmid: u32,
    /// Tells apart two guests that held one VMID.
    pub born: String,
    /// What the guest was made from.
    pub from: Option<String>,
    /// Steps of its making that may be unfinished.
    pub todo: Vec<String>,
    /// Memos, and fields from a later release, as written.
    #[serde(skip)]
    pub(crate) others: Vec<String>,
}

/// Why a description's mark cannot be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MarkError {
    /// It was damaged, perhaps by an edit of the notes.
    #[error("its notes hold a damaged drover mark")]
    Malformed,
    /// There are several.
    #[error("its notes hold more than one drover mark")]
    Repeated,
    /// It has a later format.
    #[error("its mark was written by a newer drover")]
    Newer,
}

impl Mark {
    /// The room that is kept for `born`.
    pub(crate) const BORN_LENGTH: usize = 20;

    pub(crate) fn new(fleet: &str, guest: &str, vmid: u32, born: &str) -> Self {
        let (fleet, guest, born) = (fleet.to_owned(), guest.to_owned(), born.to_owned());
        Self { fleet, guest, vmid, born, from: None, todo: Vec::new(), others: Vec::new() }
    }

    /// Whether it is of no fleet, and only says what is left to do in making its guest. It gives no ownership.
    pub fn is_provisional(&self) -> bool {
        self.fleet.is_empty()
    }

    /// The tool that began the guest, if the mark is provisional and says so.
    pub fn maker(&self) -> Option<String> {
        self.memo(Memo::Maker)
    }

    /// Whether it makes the guest with this VMID a fleet's.
    pub fn owns(&self, vmid: u32) -> bool {
        self.vmid == vmid && !self.is_provisional()
    }

    /// The mark in a description, if it has one.
    pub fn find(description: &str) -> Result<Option<Self>, MarkError> {
        let mut openings = description.split(OPENING).skip(1);
        let Some(rest) = openings.next() else { return Ok(None) };
        if openings.next().is_some() {
            return Err(MarkError::Repeated);
        }
        let (body, _) = rest.split_once(CLOSING).ok_or(MarkError::Malformed)?;
        let mut words = body.split_whitespace();
        match words.next().and_then(|version| version.parse::<u32>().ok()) {
            Some(VERSION) => Self::of_fields(words).map(Some).ok_or(MarkError::Malformed),
            Some(version) if version > VERSION => Err(MarkError::Newer),
            _ => Err(MarkError::Malformed),
        }
    }

    fn of_fields<'a>(fields: impl Iterator<Item = &'a str>) -> Option<Self> {
        let [mut fleet, mut guest, mut vmid, mut born, mut from, mut todo] = [const { None::<String> }; 6];
        let mut others = Vec::new();
        for field in fields {
            let (name, value) = field.split_once('=')?;
            let slot = match name {
                "fleet" => &mut fleet,
                "guest" => &mut guest,
                "vmid" => &mut vmid,
                "born" => &mut born,
                "from" => &mut from,
                "todo" => &mut todo,
                _ => {
                    others.push(field.to_owned());
                    continue;
                }
            };
            if slot.replace(percent_decode_str(value).decode_utf8().ok()?.into_owned()).is_some() {
                return None;
            }
        }
        let todo = todo.unwrap_or_default().split_terminator(',').map(str::to_owned).collect();
        Some(Self { fleet: fleet?, guest: guest?, vmid: vmid?.parse().ok()?, born: born?, from, todo, others })
    }

    /// A description without its marks: what people wrote.
    pub fn notes(description: &str) -> String {
        let mut parts = description.split(OPENING);
        let mut notes = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let after = part.split_once(CLOSING).map_or(part, |(_, after)| after);
            notes.push_str(if notes.is_empty() || notes.ends_with('\n') {
                after.trim_start_matches('\n')
            } else {
                after
            });
        }
        notes.truncate(notes.trim_end().len());
        notes
    }

    /// A description that holds `notes` and this mark.
    pub(crate) fn below(&self, notes: &str) -> String {
        if notes.is_empty() { self.to_string() } else { format!("{notes}\n\n{self}") }
    }

    /// A description with this mark in the place of its present one.
    pub(crate) fn within(&self, description: &str) -> String {
        let around =
            description.split_once(OPENING).and_then(|(before, rest)| Some((before, rest.split_once(CLOSING)?.1)));
        around.map_or_else(|| self.below(description), |(before, after)| format!("{before}{self}{}", after.trim_end()))
    }

    pub(crate) fn owes(&self, step: &str) -> bool {
        self.todo.iter().any(|entry| entry == step)
    }

    /// Whether a step that this release knows is still listed. Others are left for the release that wrote them.
    pub(crate) fn is_unfinished(&self) -> bool {
        [CONFIGURE, PLACE, SECRETS, START].iter().any(|step| self.owes(step))
    }

    pub(crate) fn without(&self, steps: &[&str]) -> Self {
        let todo = self.todo.iter().filter(|entry| !steps.contains(&entry.as_str())).cloned().collect();
        Self { todo, ..self.clone() }
    }

    /// The mark of a guest that lacks at most its first start.
    pub(crate) fn made(&self) -> Self {
        self.without(&[CONFIGURE, PLACE, SECRETS]).with(Memo::Node, None).with(Memo::Storage, None)
    }

    pub(crate) fn without_rebuild(self) -> Self {
        self.without(&[FREE]).with(Memo::OldVolume, None).with(Memo::NewSource, None).with(Memo::NewSystem, None)
    }

    pub(crate) fn owing(&self, step: &str) -> Self {
        let mut mark = self.without(&[step]);
        mark.todo.push(step.to_owned());
        mark
    }

    pub(crate) fn memo(&self, memo: Memo) -> Option<String> {
        let value = self.others.iter().find_map(|field| field.strip_prefix(memo.prefix()))?;
        Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
    }

    pub(crate) fn with(mut self, memo: Memo, value: Option<&str>) -> Self {
        if self.memo(memo).as_deref() != value {
            self.others.retain(|field| !field.starts_with(memo.prefix()));
            self.others.extend(value.map(|value| format!("{}{}", memo.prefix(), utf8_percent_encode(value, ESCAPED))));
        }
        self
    }

    pub(crate) fn detached(&self) -> BTreeSet<Detached> {
        let entry = |text: &str| {
            let mut parts = text.splitn(3, '/');
            let (slot, size, volume) =
                (parts.next()?.to_owned(), DiskSize::parse(parts.next()?), parts.next()?.to_owned());
            Some(Detached { slot, size, volume })
        };
        self.memo(Memo::Detached).unwrap_or_default().split(',').filter_map(entry).collect()
    }

    pub(crate) fn with_detached(self, detached: &BTreeSet<Detached>) -> Self {
        let entry = |Detached { slot, size, volume }: &Detached| {
            format!("{slot}/{}/{volume}", size.map(|size| size.to_string()).unwrap_or_default())
        };
        let list = detached.iter().map(entry).collect::<Vec<_>>().join(",");
        self.with(Memo::Detached, Some(list.as_str()).filter(|list| !list.is_empty()))
    }

    /// The guest's recorded SSH host key, as its type and Base64 with a space between. It holds no other characters.
    pub fn host_key(&self) -> Option<String> {
        let is_plain = |word: &str| word.chars().all(|it| it.is_ascii_alphanumeric() || "+/=@.-".contains(it));
        self.memo(Memo::HostKey)
            .filter(|key| key.split_once(' ').is_some_and(|(name, data)| is_plain(name) && is_plain(data)))
    }

    /// When the guest was made or adopted, in seconds since 1970.
    pub(crate) fn birth_time(&self) -> Option<u64> {
        self.born.split_once('-')?.0.parse().ok()
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let vmid = self.vmid.to_string();
        let todo = Some(self.todo.join(",")).filter(|todo| !todo.is_empty());
        let fields = [
            ("fleet", Some(&self.fleet)),
            ("guest", Some(&self.guest)),
            ("vmid", Some(&vmid)),
            ("born", Some(&self.born)),
            ("from", self.from.as_ref()),
            ("todo", todo.as_ref()),
        ];
        write!(formatter, "{OPENING}{VERSION}")?;
        for (name, value) in fields {
            if let Some(value) = value {
                write!(formatter, " {name}={}", utf8_percent_encode(value, ESCAPED))?;
            }
        }
        self.others.iter().try_for_each(|field| write!(formatter, " {field}"))?;
        write!(formatter, " {CLOSING}")
    }
}

/// The tag that lets one request find a fleet's guests. Two fleets may share one: only the mark gives ownership.
pub fn index_tag(fleet: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || "_+.-".contains(c) { c.to_ascii_lowercase() } else { '_' };
    format!("{INDEX_TAG_PREFIX}{}", fleet.chars().map(allowed).collect::<String>())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Frozen: guests carry this text.
    const RELEASED: &str = "<!-- drover:1 fleet=my%20shop guest=web-1 vmid=48213 born=1798214400-9f2c01ab \
                            from=clone:9000 todo=configure,secrets,start -->";

    #[test]
    fn reads_and_writes_the_released_format() {
        let mark = Mark::find(&format!("Ask ops.\n\n{RELEASED}\nMore.\n")).unwrap().unwrap();
        assert_eq!((mark.fleet.as_str(), mark.guest.as_str(), mark.vmid), ("my shop", "web-1", 48213));
        assert_eq!((mark.born.as_str(), mark.from.as_deref()), ("1798214400-9f2c01ab", Some("clone:9000")));
        assert_eq!(mark.todo, [CONFIGURE, SECRETS, START]);
        assert_eq!(mark.to_string(), RELEASED);
        assert_eq!(index_tag("My shop/2"), "drover-my_shop_2");
    }

    #[test]
    fn reads_and_writes_the_released_memos() {
        let text = "<!-- drover:1 fleet=a guest=b vmid=100 born=c to=pve2 on=tank seed=ide2 unbootable=ide2,ide3 old=s:100/a.raw \
                    new-from=clone:9/1-a new-ostype=alpine detached=mp0/8G/s:100/a.raw,mp1//s:b -->";
        let entry = |(slot, size, volume): (&str, _, &str)| Detached {
            slot: slot.into(),
            size: DiskSize::parse(size),
            volume: volume.into(),
        };
        let detached = [("mp0", "8G", "s:100/a.raw"), ("mp1", "", "s:b")].map(entry).into();
        let memos = [
            (Memo::Node, "pve2"),
            (Memo::Storage, "tank"),
            (Memo::Seed, "ide2"),
            (Memo::Unbootable, "ide2,ide3"),
            (Memo::OldVolume, "s:100/a.raw"),
            (Memo::NewSource, "clone:9/1-a"),
            (Memo::NewSystem, "alpine"),
        ];
        let made = memos.iter().fold(Mark::new("a", "b", 100, "c"), |mark, (memo, it)| mark.with(*memo, Some(it)));
        assert_eq!(made.with_detached(&detached).to_string(), text);
        let read = Mark::find(text).unwrap().unwrap();
        assert_eq!(memos.map(|(memo, _)| read.memo(memo).unwrap()), memos.map(|(_, value)| value));
        assert_eq!(read.detached(), detached);
    }

    #[test]
    fn keeps_notes_on_both_sides() {
        assert_eq!(Mark::notes(&format!("Ask ops.\n\n{RELEASED}\nMore.\n")), "Ask ops.\n\nMore.");
        assert_eq!(Mark::notes(&format!("{RELEASED}\n")), "");
    }

    #[test]
    fn keeps_what_a_later_release_added() {
        let later = "<!-- drover:1 fleet=a guest=b vmid=100 born=c todo=start,polish shade=dark%20red -->";
        let cleared = Mark::find(later).unwrap().unwrap().without(&[START]);
        assert!(!cleared.is_unfinished());
        assert_eq!(cleared.to_string(), later.replace("start,", ""));
    }

    #[test]
    fn refuses_a_mark_that_cannot_be_trusted() {
        assert_eq!(Mark::find(&RELEASED.repeat(2)), Err(MarkError::Repeated));
        assert_eq!(Mark::find(&RELEASED.replace("drover:1", "drover:2")), Err(MarkError::Newer));
        for (from, to) in [("-->", ""), ("vmid=48213", ""), ("48213", "x"), ("guest=", "fleet="), ("born=", "born ")] {
            assert_eq!(Mark::find(&RELEASED.replace(from, to)), Err(MarkError::Malformed), "{from}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_name_survives(fleet in "(?s).{0,8}(-->)?.{0,8}", guest in ".{0,8}(<!-- drover:)?", notes in "[a-z \n<>-]{0,20}") {
            let mark = Mark { fleet, guest, ..Mark::find(RELEASED).unwrap().unwrap() };
            let description = mark.below(notes.trim_end());
            prop_assert_eq!(Mark::find(&description), Ok(Some(mark)));
            prop_assert_eq!(Mark::notes(&description), notes.trim_end());
        }

        #[test]
        fn an_edited_mark_is_refused_or_reads_back(at in 0..RELEASED.len(), cut in 0..4usize, piece in "(?s)[ =%,/>é\n-]{0,3}|%[0-9A-F]{2}| (detached|to)=[a-z0-9/,%]{0,9} |.") {
            let mut text = RELEASED.to_owned();
            text.replace_range(at..text.len().min(at + cut), &piece);
            Mark::notes(&text);
            if let Ok(Some(mark)) = Mark::find(&text) {
                _ = (mark.detached(), mark.birth_time());
                prop_assert_eq!(Mark::find(&mark.within(&text)), Ok(Some(mark)));
            }
        }
    }
}
