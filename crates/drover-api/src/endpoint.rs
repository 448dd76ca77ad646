//! Where a cluster's API is.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use hyper::Uri;

use crate::SetupError;

const DEFAULT_PORT: u16 = 8006;
const HTTPS_PORT: u16 = 443;
const API_ROOT: &str = "/api2/json";
/// Where Proxmox's own paths begin, after any that a reverse proxy adds.
const OWN_FOLDERS: [&str; 3] = ["api2", "pve-docs", "pve2"];

/// The address of one node's API. It reads `pve.lan`, `pve.lan:8006`, or a URL copied from the browser.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    host: String,
    port: u16,
    /// What a reverse proxy puts before Proxmox's own paths.
    prefix: String,
}

impl Endpoint {
    /// Whether the text is the address of a page of the web interface, of which only the start counts.
    pub fn is_of_a_page(text: &str) -> bool {
        text.contains(['#', '?']) || text.contains("/pve-docs/")
    }

    /// The name or IP address.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The same port at another address. Behind a reverse proxy's prefix there is no such thing.
    pub(crate) fn sibling(&self, address: IpAddr) -> Option<Self> {
        let host = if address.is_ipv6() { format!("[{address}]") } else { address.to_string() };
        self.prefix.is_empty().then(|| Self { host, ..self.clone() })
    }

    pub(crate) fn api_url(&self, path: &str) -> String {
        format!("{self}{API_ROOT}{path}")
    }
}

impl FromStr for Endpoint {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        let text = text.trim();
        let rest = match text.split_once("://") {
            None => text,
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => rest,
            Some(_) => return Err(SetupError::NotHttps),
        };
        let uri: Uri = format!("https://{rest}").parse().map_err(|_| SetupError::MalformedAddress)?;
        let authority = uri.authority().ok_or(SetupError::MalformedAddress)?;
        if authority.as_str().contains('@') {
            return Err(SetupError::LoginInAddress);
        }
        let port = match authority.port_u16() {
            Some(port) => port,
            None if authority.as_str() != authority.host() => return Err(SetupError::MalformedAddress),
            // A browser hides no port but this one.
            None if Self::is_of_a_page(text) => HTTPS_PORT,
            None => DEFAULT_PORT,
        };
        if authority.host().is_empty() || authority.host().contains(',') {
            return Err(SetupError::MalformedAddress);
        }
        let folders = uri.path().split('/').filter(|folder| !folder.is_empty());
        let prefix = folders.take_while(|folder| !OWN_FOLDERS.contains(folder)).flat_map(|folder| ["/", folder]);
        Ok(Self { host: authority.host().to_ascii_lowercase(), port, prefix: prefix.collect() })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "https://{}:{}{}", self.host, self.port, self.prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_addresses_as_people_write_them() {
        for (typed, meant) in [
            ("pve.lan", "https://pve.lan:8006"),
            (" pve.lan:8006/ ", "https://pve.lan:8006"),
            ("https://pve.lan", "https://pve.lan:8006"),
            ("https://pve.lan:443", "https://pve.lan:443"),
            ("HTTPS://pve.lan:8006/api2/json/", "https://pve.lan:8006"),
            ("https://pve.lan:8006/#v1:0:=qemu%2F100:4", "https://pve.lan:8006"),
            ("https://PVE.lan/#v1:0:18:4:::::::", "https://pve.lan:443"),
            ("https://pve.lan:8006/?console=kvm&novnc=1&vmid=100", "https://pve.lan:8006"),
            ("https://pve.lan:8006/pve-docs/api-viewer/index.html#/nodes", "https://pve.lan:8006"),
            ("https://pve.lan:8006/api2/extjs/nodes", "https://pve.lan:8006"),
            ("https://[2001:db8::1]", "https://[2001:db8::1]:8006"),
            ("https://proxy.lan:443/pve/", "https://proxy.lan:443/pve"),
        ] {
            assert_eq!(typed.parse::<Endpoint>().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn refuses_what_it_would_have_to_guess() {
        assert_eq!("http://pve.lan".parse::<Endpoint>(), Err(SetupError::NotHttps));
        assert_eq!("https://root:hunter2@pve.lan".parse::<Endpoint>(), Err(SetupError::LoginInAddress));
        for typed in ["", "pve lan", "pve.lan:99999", "pve.lan:port", "pve1,pve2", ":8006", "<address>"] {
            assert_eq!(typed.parse::<Endpoint>(), Err(SetupError::MalformedAddress), "{typed}");
        }
    }
}
