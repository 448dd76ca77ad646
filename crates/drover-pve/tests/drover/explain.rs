//! `explain` and `completions`.

use crate::support::{User, columns};

#[tokio::test]
async fn an_option_is_explained_for_each_type_that_has_it() {
    let user = User::new();
    for (option, facts) in [
        ("memory", &["qemu VM.Config.Memory sometimes", "lxc VM.Config.Memory no"][..]),
        (
            "net0.tag",
            &[
                "qemu VM.Config.Network; SDN.Use on its bridge sometimes",
                "lxc VM.Config.Network; SDN.Use on its bridge no",
            ],
        ),
        ("template", &["qemu VM.Allocate yes", "lxc VM.Allocate yes"]),
        ("args", &["qemu root@pam, with its password yes"]),
        ("unprivileged", &["lxc VM.Config.Options never changes"]),
    ] {
        let told = user.run(&format!("explain {option} --json")).await.exits(0).json();
        assert_eq!(columns(&told, &["type", "privilege", "restart"]), facts);
    }
    assert_eq!(
        columns(&user.run("explain entrypoint --json").await.json(), &["releases", "default"]),
        ["[9] /sbin/init"]
    );
    assert!(user.run("explain mp").await.exits(0).stdout.contains("backup: "));
    assert_eq!(
        columns(&user.run("explain scsi0.storage --json").await.json()[0]["properties"], &["name"]),
        ["storage"]
    );
    assert!(user.run("explain swap").await.exits(0).stdout.contains("such as 2G"));
    user.run("explain net0.nope").await.refuses(2, "unknown property");
    user.run("explain flet").await.refuses(2, "did you mean `fleet`");
    user.run("explain meta").await.refuses(2, "Proxmox's own");
    user.run("explain memroy").await.refuses(2, "did you mean `memory`");
    assert!(user.run("explain wait").await.exits(0).stdout.contains("key of a guest"));
    assert!(user.run("explain vmid_range").await.exits(0).stdout.contains("vmid_range: 2000-2999"));
}

#[tokio::test]
async fn bash_completes_a_command_and_the_others_know_it() {
    let user = User::new();
    std::fs::write(user.path("drover.bash"), user.run("completions bash").await.exits(0).stdout).unwrap();
    let script = r#". "$0"; COMP_WORDS=(drover reb); COMP_CWORD=1; _drover drover reb drover; echo "${COMPREPLY[@]}""#;
    let offered =
        std::process::Command::new("bash").args(["-c", script]).arg(user.path("drover.bash")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&offered.stdout), "rebuild reboot\n");
    for shell in ["zsh", "fish"] {
        assert!(user.run(&format!("completions {shell}")).await.exits(0).stdout.contains("delete-disks"));
    }
}
