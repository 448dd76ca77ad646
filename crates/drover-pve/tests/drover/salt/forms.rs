//! Salt's files as people write them.

use serde_json::json;

use super::{BUILT_IN, Cloud, EXTENSION, PROPOSED};
use crate::support::text;

async fn with_profile(lines: &str) -> Cloud {
    Cloud::new(BUILT_IN, &format!("p:\n  {}", lines.replace('\n', "\n  "))).await
}

#[tokio::test]
async fn each_way_to_write_a_provider_reaches_the_cluster() {
    let cloud = Cloud::new("", "").await;
    let login = "user: root@pam, password: '$PASSWORD'";
    for provider in [
        BUILT_IN.to_owned(),
        EXTENSION.to_owned(),
        PROPOSED.to_owned(),
        format!("lab: {{driver: proxmox, url: 'https://127.0.0.1', port: $PORT, {login}}}"),
        format!("lab: {{driver: proxmox, url: '$URL', port: 8006, {login}}}"),
        format!("lab: {{provider: proxmox, url: '$URL/', verify_ssl: False, {login}}}"),
        format!("base: {{url: '$URL', {login}}}\nlab: [{{extends: base, driver: proxmox}}, {{driver: ec2}}]"),
        format!(
            "#!jinja|yaml|gpg\ncloud:\n  providers:\n    {{{{ 'lab' }}}}: {{driver: proxmox, url: '$URL', {login}}}"
        ),
    ] {
        cloud.write("cloud.providers", &provider);
        assert_eq!(cloud.ask("-Q").await["debian-13"]["id"], "9000", "{provider}");
    }
}

#[tokio::test]
async fn what_only_salt_can_resolve_is_never_sent() {
    let cloud = Cloud::new("", "p: {extends: small, password: 'sdb://vault/ct'}").await;
    for (password, words) in [
        ("sdb://vault/pve", "needs Salt"),
        ("|\n    -----BEGIN PGP MESSAGE-----\n    abc", "encrypted"),
        ("##fill-in##", "has no `password`"),
    ] {
        let provider = format!("lab:\n  driver: proxmox\n  url: $URL\n  user: root@pam\n  password: {password}\n");
        cloud.write("cloud.providers", &provider);
        cloud.refusal("-Q", &[words, "cloud.providers:"]).await;
        assert_eq!(cloud.lab.cluster.requests(), []);
    }
    cloud.write("cloud.providers", BUILT_IN);
    cloud.refusal("-p p web", &["needs Salt", "cloud.profiles:3"]).await;
    cloud.refusal("-m salt://maps/web", &["needs Salt"]).await;
    cloud.write("map", "small:\n  - {{ salt['pillar.get']('name') }}\n");
    cloud.refusal("-m map", &["needs Salt", "map:2"]).await;
}

#[tokio::test]
async fn layers_merge_and_the_apis_password_is_no_guests() {
    let provider = BUILT_IN.replace('}', ", host: pve2, image: $IMAGE, memory: 640, swap: 64}");
    let cloud = Cloud::new(&provider, "").await;
    let profiles =
        "debian-12.4_small: {provider: 'lab:proxmox', technology: lxc, rootfs: 'local-lvm:1', cores: 1, swap: 0}";
    cloud.write("cloud.profiles.d/a.conf", profiles);
    cloud.write("cloud.profiles.d/b.conf", "p: {extends: debian-12.4_small, cores: 8}");
    cloud.write("cloud.profiles.d/b.conf.bak", "p: [");
    cloud.write("cloud.conf.d/more.conf", "onboot: yes");
    let config = cloud.made().await;
    assert_eq!(["cores", "memory", "swap", "onboot"].map(|key| text(&config[key])), ["8", "640", "0", "1"]);
    assert_eq!(cloud.lab.path_of("web").await, "/nodes/pve2/lxc/100");
    assert!(cloud.lab.writes().iter().all(|write| !write.params.contains_key("password")));
}

#[tokio::test]
async fn scalars_are_read_by_their_options_types() {
    let lines = "extends: small\nmemory: \"768\"\nvmid: '210'\nonboot: \"no\"\ntags: 24.10\npassword: 012345\n\
        nameserver: 192.0.2.1 192.0.2.2\ndescription: |-\n  one\n  # two\n<<: {cores: 3, memory: 1}\n\
        net0: >-\n  name=eth0,\n  bridge=vmbr0,hwaddr=52:54:00:10:20:30\nnet12: name=eth12,bridge=vmbr0";
    let config = with_profile(lines).await.made().await;
    let found = ["memory", "onboot", "tags", "nameserver", "description", "cores"].map(|key| text(&config[key]));
    assert_eq!(found, ["768", "0", "24.10", "192.0.2.1 192.0.2.2", "one\n# two\n", "3"]);
    assert!(text(&config["net0"]).contains("52:54:00:10:20:30") && config["net12"].is_string(), "{config}");
    assert!(text(&config["rootfs"]).contains("vm-210-disk-0"));
}

#[tokio::test]
async fn each_way_to_ask_for_a_clone_gives_one() {
    for (lines, is_linked) in [
        ("extends: copy\nimage: ''\nsize: ''\nclone_full: 0", true),
        ("extends: copy\nclone: 1\nimage: local:iso/none.iso", true),
        ("extends: copy\nclone_from: pve1:9000\nclone_full: 1", false),
        ("provider: lab\nclone: {vmid: 9000, newid: 310, node: pve1}", true),
    ] {
        let config = with_profile(lines).await.made().await;
        assert_eq!(text(&config["scsi0"]).contains("base-9000"), is_linked, "{lines}: {config}");
    }
}

#[tokio::test]
async fn c08_a_clone_on_another_node_has_every_setting_before_it_starts() {
    let lines =
        "extends: copy\nhost: pve2\ncores: 4\nagent: True\nnet0: tag=7\nipconfig0: ip=dhcp\nclone_description: a copy";
    let cloud = with_profile(lines).await;
    let config = cloud.made().await;
    assert_eq!(["cores", "agent", "ipconfig0"].map(|key| text(&config[key])), ["4", "1", "ip=dhcp"]);
    assert!(text(&config["net0"]).contains("bridge=vmbr0,tag=7") && text(&config["description"]).trim() == "a copy");
    assert_eq!(cloud.lab.path_of("web").await, "/nodes/pve2/qemu/100");
    assert_eq!(cloud.lab.run("show web --json").await.json()["pending"], json!([]));
}

#[tokio::test]
async fn an_address_is_a_card_only_for_a_container_that_has_none() {
    let config = with_profile("extends: small\nip_address: 192.0.2.9\ngw: 192.0.2.1").await.made().await;
    let card = text(&config["net0"]);
    assert!(["eth0", "bridge=vmbr0", "gw=192.0.2.1", "ip=192.0.2.9/24"].iter().all(|it| card.contains(it)), "{card}");
    let config = with_profile("extends: small\nip_address: 192.0.2.9\nnet0: bridge=vmbr0,ip=dhcp").await.made().await;
    assert!(text(&config["net0"]).contains("ip=dhcp"));

    let cloud = with_profile("extends: small\nuse_dns: true").await;
    cloud.run("-p p localhost").await.exits(0);
    assert!(text(&cloud.lab.config("localhost").await["net0"]).contains("ip=127.0.0.1/24"));
}

#[tokio::test]
async fn keys_with_no_effect_are_named_and_salts_own_are_not_sent() {
    let own = "minion: {master: m}\ngrains: {a: b}\nscript: x\nssh_host: h\nverify_ssl: false\ntty: true";
    for (lines, idle) in
        [("extends: small\ndisk: 12\ncpus: 2", &["disk", "cpus"][..]), ("extends: copy\nswap: 128", &["swap"])]
    {
        let cloud = with_profile(&format!("{lines}\n{own}")).await;
        let ended = cloud.run("-p p web").await.exits(0);
        let named: Vec<_> =
            ended.stderr.lines().filter_map(|it| it.strip_prefix("warning: `")?.split('`').next()).collect();
        assert_eq!(named, idle, "{ended}");
        let is_sent = |key: &str| cloud.lab.writes().iter().any(|write| write.params.contains_key(key));
        assert!(
            !["minion", "grains", "script", "ssh_host", "verify_ssl", "tty"].iter().chain(idle).any(|key| is_sent(key))
        );
    }
}

#[tokio::test]
async fn a_mistake_is_refused_at_its_line() {
    let cloud = Cloud::new(BUILT_IN, "").await;
    for (line, words) in [
        ("technology: openvz", "technology: lxc"),
        ("vmid: 3XX", "expected a VMID"),
        ("vmid: 9000", "is taken"),
        ("host: {{node}}", "not rendered"),
        ("host: pve7", "no node `pve7`"),
        ("extends: small", "written twice"),
        ("rootfs: local:4", "`local`"),
        ("net0: name=eth0,bridge=vmbr9", "vmbr9"),
        ("password: ##fill-in##", "has no value"),
        ("password: abc", "invalid value for `password`"),
        ("provider: lba", "did you mean `lab`"),
        ("restore: 1", "from a backup"),
    ] {
        cloud.write("cloud.profiles.d/p.conf", &format!("p:\n  extends: small\n  {line}\n"));
        let ended = cloud.refusal("-p p web", &[words, "p.conf:3"]).await;
        assert!(!format!("{ended}").contains("abc") && !ended.stderr.contains("fill-in"), "{ended}");
    }
    cloud.write("cloud.providers", "lab:\n  driver: proxmox\n  url: <address>\n  user: root@pam\n  password: canary\n");
    cloud.refusal("-Q", &["`url`", "cloud.providers:3"]).await;
    cloud.write("cloud.providers", "lab: {driver: proxmox, url: [, user: root@pam, password: canary}");
    assert!(!cloud.refusal("-Q", &["not valid YAML"]).await.stderr.contains("canary"));
}

#[tokio::test]
async fn the_extensions_blocks_are_checked_too() {
    let cloud = Cloud::new(PROPOSED, "").await;
    for (profile, words) in [
        ("create: {node: pve1}", "has no `technology`"),
        ("technology: qemu, clone: {newid: 310}", "has no `clone.vmid`"),
        ("technology: qemu, clone: {vmid: 9000, ful: 1}", "did you mean `full`"),
        ("technology: qemu, create: {node: pve1, memroy: 1}", "did you mean `memory`"),
        ("technology: qemu, create: {node: pve1, name: other}", "would be called `other`"),
    ] {
        cloud.write("cloud.profiles", &format!("p: {{provider: lab, {profile}}}"));
        cloud.refusal("-p p web", &[words]).await;
    }
    cloud.write("cloud.profiles", "p: {provider: lab, technology: qemu, create: {vmid: 310, node: pve3}}");
    let made = &cloud.result("-p p web").await["web"];
    assert_eq!([&made["id"], &made["resource"]["node"], &made["config"]["name"]], ["310", "pve3", "web"]);
}

#[tokio::test]
async fn each_shape_of_a_map_is_read() {
    let cloud = Cloud::new(BUILT_IN, "").await;
    cloud.write("more/part.map", "small: [included]");
    for (map, names) in [
        ("small: [a, b]", &["a", "b"][..]),
        ("small: [{a: {vmid: 310}}]", &["a"]),
        ("small: {a: {}, b: }", &["a", "b"]),
        ("small: a", &["a"]),
        ("small: [a, a, {host: {cores: 1}}]", &["a", "host"]),
        (
            "small: [a{{ '%02d' % 7 }}, b{{ ('7').zfill(2) }}, c{{ -7 % 3 }}]\ncopy: {{ ['d']|json }}",
            &["a07", "b07", "c2", "d"],
        ),
        ("small:\n{% for n in range(3) %}\n  - web{{ n }}\n{% endfor %}", &["web0", "web1", "web2"]),
        ("include: [more/*.map]\nsmall: [a]", &["a", "included"]),
    ] {
        cloud.write("map", map);
        let absent = cloud.ask("-m map -Q").await;
        assert_eq!(absent, names.iter().map(|name| (*name, "Absent")).collect::<serde_json::Value>(), "{map}");
    }
    for (map, words) in [
        ("small:\n  - a:\n    grains:\n      role: web\n", &["a guest of its own", "map:3"][..]),
        ("small: [a]\ncopy: [a]", &["`a` twice"]),
        ("smal: [a]", &["did you mean `small`"]),
        ("include: [map]", &["includes itself"]),
        ("include: [gone.map]\nsmall: [a]", &["nothing is included"]),
        ("small: [{a: {requires: [b]}}, {b: {requires: [a]}}]", &["circle"]),
        ("small: [{a: {requires: [db]}}]", &["`db` is required"]),
        ("small: [{% for n in range(9999) %}{% for m in range(9999) %}a,{% endfor %}{% endfor %}]", &["rendered"]),
    ] {
        cloud.write("map", map);
        cloud.refusal("-m map", words).await;
    }
}
