//! `drover salt-cloud`. `conformance/peers` compares it with Salt's own.

mod commands;
mod convert;
mod forms;
mod minions;

use std::fs;

use drover_schema::Release;
use serde_json::{Value, json};

use crate::support::{Ended, Lab, OS_TEMPLATE};

const BUILT_IN: &str = "lab: {driver: proxmox, url: 127.0.0.1, port: $PORT, user: root@pam, password: '$PASSWORD'}";
const EXTENSION: &str = "lab: {driver: proxmox, url: '$URL', user: root@pam, token: '$TOKEN_NAME=$SECRET'}";
const PROPOSED: &str =
    "lab: {driver: proxmox, host: '127.0.0.1:$PORT', user: root@pam, token_name: $TOKEN_NAME, token_value: $SECRET}";
const PROFILES: &str = "\
small: {provider: lab, technology: lxc, host: pve1, image: $IMAGE, rootfs: 'local-lvm:1', features: nesting=1, unprivileged: 1}
copy: {provider: lab, technology: qemu, host: pve1, clone: true, clone_from: 9000}
";

struct Cloud {
    lab: Lab,
}

fn no_deploy() -> Value {
    json!({"Error": {"No Deploy": "'deploy' is not enabled. Not deploying."}})
}

impl Cloud {
    /// `profiles` are beside the usual two.
    async fn new(providers: &str, profiles: &str) -> Self {
        let cloud = Self { lab: Lab::of(Release::V9, None).await };
        cloud.write("master", "root_dir: $HOME");
        cloud.write("cloud", "deploy: false");
        cloud.write("cloud.providers", providers);
        cloud.write("cloud.profiles", &format!("{PROFILES}{profiles}"));
        cloud
    }

    fn filled(&self, text: &str) -> String {
        let Lab { server, cluster, user } = &self.lab;
        let (name, secret) = server.token().split_once('!').unwrap().1.split_once('=').unwrap();
        let (password, home) = (cluster.password(), user.path("").display().to_string());
        let values = [
            ("$URL", server.url()),
            ("$PORT", server.url().rsplit(':').next().unwrap()),
            ("$PASSWORD", &password),
            ("$TOKEN_NAME", name),
            ("$SECRET", secret),
            ("$IMAGE", OS_TEMPLATE),
            ("$HOME", home.trim_end_matches('/')),
        ];
        values.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.lab.user.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, self.filled(text)).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.lab.user.path(name)).unwrap_or_default()
    }

    async fn run(&self, arguments: &str) -> Ended {
        self.lab.run(&format!("salt-cloud -c . -y --out json {arguments}")).await
    }

    async fn result(&self, arguments: &str) -> Value {
        self.run(arguments).await.exits(0).json()
    }

    /// What the provider `lab` answers.
    async fn ask(&self, arguments: &str) -> Value {
        self.result(arguments).await["lab"]["proxmox"].take()
    }

    /// Asserts that it says all these words, and writes nothing.
    async fn refusal(&self, arguments: &str, words: &[&str]) -> Ended {
        self.lab.cluster.record_requests();
        let ended = self.run(arguments).await.exits(2);
        assert!(words.iter().all(|word| ended.stderr.contains(word)), "{words:?} in {ended}");
        assert_eq!(self.lab.writes(), []);
        ended
    }

    /// The config of a new guest with the profile `p`.
    async fn made(&self) -> Value {
        self.run("-p p web").await.exits(0);
        self.lab.config("web").await
    }
}
