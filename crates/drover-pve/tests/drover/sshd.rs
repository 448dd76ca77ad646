//! OpenSSH's server on a loopback port, without privileges, for one made-up user whose home is a temporary folder.

use std::fs;
use std::net::{Shutdown, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio::net::TcpSocket;

pub(crate) const PASSWORD: &str = "canary of the guest";
const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/conformance/openssh/usr/sbin/sshd");
const NOBODY: u32 = 65534;
/// It grants nothing. It wants the password as the real one does, and tells the command that it was there.
const SUDO: &str = r#"#!/bin/sh
case "$*" in *-S*) IFS= read -r typed; [ "$typed" = "canary of the guest" ] || exit 1 ;; *) exit 1 ;; esac
while [ "$1" != -- ]; do shift; done; shift
SUDO_USER=ops exec "$@"
"#;

pub(crate) struct Sshd {
    folder: TempDir,
    pub(crate) port: u16,
    /// It holds the port, and refuses connections, until the server is opened.
    socket: Mutex<Option<TcpSocket>>,
    connections: Arc<Mutex<Vec<TcpStream>>>,
}

fn ids() -> (u32, u32) {
    match rustix::process::getuid().as_raw() {
        0 => (NOBODY, NOBODY),
        uid => (uid, rustix::process::getgid().as_raw()),
    }
}

impl Sshd {
    pub(crate) fn closed() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let (folder, port) = (TempDir::new().unwrap(), socket.local_addr().unwrap().port());
        let sshd = Self { folder, port, socket: Some(socket).into(), connections: Arc::default() };
        ["host", "key", "stranger"].into_iter().for_each(|name| sshd.make_key(name));
        let (home, (uid, gid)) = (sshd.folder.path().display(), ids());
        let hash = Command::new("openssl").args(["passwd", "-6", PASSWORD]).output().unwrap().stdout;
        let config = format!(
            "HostKey {home}/host\nAuthorizedKeysFile {home}/key.pub\nStrictModes no\nUsePAM no\nPermitOpen 127.0.0.1:*\n\
             SetEnv PATH={home}:/usr/bin:/bin TMPDIR={home}\n"
        );
        for (name, text) in [
            ("passwd", format!("ops:x:{uid}:{gid}::{home}:/bin/sh\n")),
            ("shadow", format!("ops:{}:20000:0:99999:7:::\n", String::from_utf8(hash).unwrap().trim())),
            ("group", format!("ops:x:{gid}:\n")),
            ("config", config),
        ] {
            fs::write(sshd.path(name), text).unwrap();
        }
        sshd.copy_program(PROGRAM.into(), "sshd");
        sshd.install("sudo", SUDO);
        chown(sshd.folder.path(), Some(uid), Some(gid)).unwrap();
        sshd
    }

    /// Puts a script on the user's `PATH`.
    pub(crate) fn install(&self, name: &str, script: &str) {
        fs::write(self.path("script.txt"), script).unwrap();
        self.copy_program(self.path("script.txt"), name);
    }

    /// Another process writes it, or a child that is being forked meanwhile would keep it busy.
    fn copy_program(&self, from: PathBuf, name: &str) {
        assert!(
            Command::new("cp").arg(from).arg(self.path(name)).status().unwrap().success(),
            "run conformance/install"
        );
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub(crate) fn open() -> Self {
        let sshd = Self::closed();
        sshd.listen();
        sshd
    }

    pub(crate) fn make_key(&self, name: &str) {
        fs::remove_file(self.path(name)).ok();
        let made =
            Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(self.path(name)).status();
        assert!(made.unwrap().success());
        if name == "host" {
            chown(self.path(name), Some(ids().0), None).unwrap();
        }
    }

    /// Each connection gets a server of its own, as from inetd.
    pub(crate) fn listen(&self) {
        let listener = self.socket.lock().unwrap().take().unwrap().listen(128).unwrap();
        let (folder, connections) = (self.folder.path().to_owned(), self.connections.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let stream = stream.into_std().unwrap();
                stream.set_nonblocking(false).unwrap();
                let end = || OwnedFd::from(stream.try_clone().unwrap());
                let log = fs::File::options().create(true).append(true).open(folder.join("log")).unwrap();
                let mut server = Command::new(folder.join("sshd"));
                server
                    .args(["-i", "-e", "-f"])
                    .arg(folder.join("config"))
                    .current_dir(&folder)
                    .uid(ids().0)
                    .gid(ids().1);
                server.env_clear().env("LD_PRELOAD", "libnss_wrapper.so").stdin(end()).stdout(end()).stderr(log);
                server.envs(
                    ["passwd", "shadow", "group"]
                        .map(|name| (format!("NSS_WRAPPER_{}", name.to_uppercase()), folder.join(name))),
                );
                let mut server = server.spawn().unwrap();
                connections.lock().unwrap().push(stream.try_clone().unwrap());
                std::thread::spawn(move || server.wait().and_then(|_| stream.shutdown(Shutdown::Both)));
            }
        });
    }

    pub(crate) fn drop_connections(&self) {
        self.connections.lock().unwrap().drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.drop_connections();
    }
}
