//! What goes on the NoCloud seed image that carries a VM's `user_data`.

mod network;
mod password;
#[cfg(test)]
mod tests;
mod user_data;

use serde::Serialize;
use sha2::{Digest, Sha256};

use self::network::Network;
pub(crate) use self::user_data::{holds_secret, problems};
use crate::config::Config;
use crate::{Diagnostic, Sourced, UserData, ssh_keys};

const PREFIX: &str = "drover-seed-";
const SUFFIX: &str = ".iso";
const HASH_BYTES: usize = 4;

/// The files of one seed image.
#[derive(Clone)]
pub struct Seed {
    /// Its name on a storage, which holds the VMID and a hash of all that goes in but the password.
    pub name: String,
    pub files: Vec<(&'static str, String)>,
}

impl Seed {
    pub(crate) fn of(vmid: u32, config: &Config, user_data: &UserData, password: Option<&str>) -> Self {
        let inputs = Inputs::of(vmid, config, user_data, password.is_some());
        let digest = inputs.digest();
        let (shown, salt) = digest.split_at(HASH_BYTES);
        let identity = format!("{vmid}-{}", hex::encode(shown));
        let password = password.map(|password| password::hashed(password, salt));
        // cloud-init sets a password only on an instance that is new to it.
        let instance = match &password {
            Some(hash) => format!("drover-{identity}-{}", hex::encode(Sha256::digest(hash).split_at(HASH_BYTES).0)),
            None => format!("drover-{identity}"),
        };
        let mut files =
            vec![("meta-data", inputs.meta_data(&instance)), ("vendor-data", inputs.vendor_data(password.as_deref()))];
        files.extend(inputs.network.map(|network| ("network-config", network.config())));
        files.push(("user-data", inputs.user_data));
        Self { name: format!("{PREFIX}{identity}{SUFFIX}"), files }
    }

    /// The VMID of the guest that a volume is a seed of.
    pub fn owner(volume: &str) -> Option<u32> {
        let (vmid, hash) = volume.split_once(":iso/")?.1.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?.split_once('-')?;
        hex::decode(hash).ok().filter(|hash| hash.len() == HASH_BYTES).and(vmid.parse().ok())
    }
}

/// What the options of a VM promise, and its seed will not deliver.
pub(crate) fn warnings(config: &Config, user_data: &Sourced<UserData>, has_password: bool) -> Vec<Diagnostic> {
    let warning = |code, summary: &str, label: &str, help: &str| {
        Diagnostic::warning(code, summary).at(user_data.origin, label).help(help)
    };
    let dns = Network::of(config).filter(Network::lacks_dns).map(|_| {
        let label = "with this, the node's own DNS settings are not passed on";
        warning("no-nameserver", "a VM with a fixed address will have no DNS server", label, "set `nameserver`")
    });
    let has_login = has_password || config.get("sshkeys").is_some();
    let users = user_data::users(&user_data.value).and_then(|users| match config.get("ciuser") {
        Some(user) if users.iter().any(|it| it == user) => Some(warning(
            "user-given-twice",
            "the image's own `sudo`, `shell` and `lock_passwd` will overrule those in the user data",
            "its `users` describes the user that `ciuser` names",
            "leave `ciuser` out, or write that user under `user:`",
        )),
        None if has_login && !users.iter().any(|it| it == "default") => Some(warning(
            "no-default-user",
            "`sshkeys` and `cipassword` will reach no user",
            "its `users` leaves out the image's default user",
            "set `ciuser`, or add `default` to `users`",
        )),
        _ => None,
    });
    dns.into_iter().chain(users).collect()
}

/// All that reaches the files, each thing in one spelling.
struct Inputs<'a> {
    vmid: u32,
    user_data: String,
    fqdn: String,
    user: Option<&'a str>,
    has_password: bool,
    upgrades: bool,
    keys: Vec<String>,
    network: Option<Network>,
}

impl<'a> Inputs<'a> {
    fn of(vmid: u32, config: &'a Config, user_data: &UserData, has_password: bool) -> Self {
        let name = config.get("name").map_or_else(|| format!("VM{vmid}"), str::to_owned);
        let fqdn = match network::search_domains(config).first() {
            Some(domain) if !name.contains('.') => format!("{name}.{domain}"),
            _ => name,
        };
        let mut keys = ssh_keys::lines(config.get("sshkeys").unwrap_or_default());
        keys.sort();
        keys.dedup();
        Self {
            vmid,
            user_data: user_data::cleaned(user_data),
            fqdn,
            user: config.get("ciuser").filter(|user| !user.is_empty()),
            has_password,
            upgrades: config.get("ciupgrade") != Some("0"),
            keys,
            network: Network::of(config),
        }
    }

    /// A stored format. It is of the inputs and not of the files, so that a release which words those otherwise does
    /// not send every guest through its first boot again.
    fn digest(&self) -> [u8; 32] {
        let mut fields = vec![("vmid", self.vmid.to_string()), ("user_data", self.user_data.clone())];
        fields.push(("fqdn", self.fqdn.clone()));
        fields.extend(self.user.map(|user| ("user", user.to_owned())));
        fields.extend(self.has_password.then(|| ("password", String::new())));
        fields.extend(self.upgrades.then(|| ("upgrade", String::new())));
        fields.extend(self.keys.iter().map(|key| ("key", key.clone())));
        fields.extend(self.network.iter().flat_map(Network::fields));
        let lines: String = fields.iter().map(|(name, value)| format!("{name} {} {value}\n", value.len())).collect();
        Sha256::digest(format!("drover-seed 1\n{lines}")).into()
    }

    /// Keys given here are added to those of the user data, and a name given here yields to its `hostname` or `fqdn`.
    /// In the vendor data neither would hold.
    fn meta_data(&self, instance_id: &str) -> String {
        #[derive(Serialize)]
        #[serde(rename_all = "kebab-case")]
        struct MetaData<'a> {
            instance_id: &'a str,
            local_hostname: &'a str,
            public_keys: &'a [String],
        }
        yaml(&MetaData { instance_id, local_hostname: &self.fqdn, public_keys: &self.keys })
    }

    /// cloud-init lets the user data overrule this, key by key.
    fn vendor_data(&self, password: Option<&str>) -> String {
        #[derive(Serialize)]
        struct VendorData<'a> {
            manage_etc_hosts: &'a str,
            package_upgrade: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            user: Option<User<'a>>,
            #[serde(skip_serializing_if = "Option::is_none")]
            disable_root: Option<bool>,
            #[serde(skip_serializing_if = "Option::is_none")]
            password: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            chpasswd: Option<Chpasswd>,
        }
        #[derive(Serialize)]
        struct User<'a> {
            name: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            hashed_passwd: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            lock_passwd: Option<bool>,
        }
        #[derive(Serialize)]
        struct Chpasswd {
            expire: bool,
        }
        let data = VendorData {
            // Only the guest's own line, so that what the user data adds to that file stays.
            manage_etc_hosts: "localhost",
            package_upgrade: self.upgrades,
            // The password is here too, because `password` is ignored once the user data has `chpasswd` set any.
            user: self.user.map(|name| User { name, hashed_passwd: password, lock_passwd: password.map(|_| false) }),
            disable_root: (self.user == Some("root")).then_some(false),
            password,
            chpasswd: password.map(|_| Chpasswd { expire: false }),
        };
        format!("#cloud-config\n{}", yaml(&data))
    }
}

/// Text, flags, lists and maps can always be written.
fn yaml(value: &impl Serialize) -> String {
    serde_saphyr::to_string(value).unwrap_or_default()
}
