//! What the user's own `ssh` is told of a guest.

use std::path::PathBuf;
use std::process::Command;

use drover_engine::inventory::Door;
use drover_plan::Jump;

/// Of its texts, only `key` and `profiles` may hold anything but a plain word or an address.
pub(crate) struct Entrance {
    pub(crate) door: Door,
    /// Its name, with its VMID where that is not enough.
    pub(crate) alias: String,
    pub(crate) host: Option<String>,
    pub(crate) user: String,
    pub(crate) port: Option<u16>,
    pub(crate) key: Option<PathBuf>,
    pub(crate) jump: Option<Jump>,
    pub(crate) prefers_agent: bool,
    pub(crate) profiles: Vec<String>,
}

impl Entrance {
    /// Keywords of `ssh_config`, with their values as it spells them. The host is not among them.
    pub(crate) fn options(&self) -> Vec<(&'static str, String)> {
        let path = self.key.as_ref().and_then(|key| key.to_str()).filter(|path| !path.contains(char::is_control));
        let path =
            path.map(|path| format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%")));
        let options = [
            ("User", Some(self.user.clone())),
            ("Port", self.port.map(|port| port.to_string())),
            ("IdentityFile", path),
            ("ProxyJump", self.jump.as_ref().map(Jump::to_string)),
            ("KnownHostsCommand", self.known_hosts_command()),
        ];
        options.into_iter().filter_map(|(keyword, value)| Some((keyword, value?))).collect()
    }

    /// Adds the key that drover has recorded to those that `ssh` knows.
    pub(crate) fn known_hosts_command(&self) -> Option<String> {
        self.door.mark.as_ref()?.host_key().filter(|_| cfg!(unix)).map(|key| format!("/bin/echo %H {key}"))
    }

    /// `ssh` with these options before the host, or why there is none.
    pub(crate) fn ssh(&self, options: &[&str]) -> Result<Command, String> {
        let guest = &self.door.guest;
        if guest.status != "running" {
            return Err(format!("it is {}", if guest.template { "a template" } else { &guest.status }));
        }
        let host = self.host.as_ref().ok_or_else(|| match (&self.door.doubt, self.door.addresses.as_slice()) {
            (Some(doubt), []) => format!("its address is not known: {doubt}"),
            (None, []) => "it has no address yet".to_owned(),
            (_, all) => format!("none of its addresses counts: {all:?}"),
        })?;
        let mut command = Command::new("ssh");
        command.args(self.options().iter().map(|(keyword, value)| format!("-o{keyword}={value}")));
        command.args(options).args(["--", host]);
        Ok(command)
    }
}
