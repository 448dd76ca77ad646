//! `convert salt`.

use super::{BUILT_IN, Cloud};

#[tokio::test]
async fn the_fleet_file_asks_for_the_guests_that_the_map_makes() {
    let profiles = "p:\n  extends: small\n  password: canary-of-root\n  disk: 3\n  description: '{{ braces }}'\n  \
        net0: bridge=vmbr0,tag=7\n  minion: {master: m}\nold: {provider: lab, technology: openvz}";
    let cloud = Cloud::new(BUILT_IN, profiles).await;
    let map = "p:\n- a: {cores: 2, requires: [c]}\n- b: {net0: bridge=vmbr0}\ncopy:\n- c: {host: pve2, vmid: 310, memory: 2048}";
    cloud.write("map", map);
    cloud.run("-m map").await.exits(0);

    let file = cloud.lab.run("convert salt -c . -m map").await.exits(0).stdout;
    for words in ["# `disk` has no effect", "# no counterpart: minion", "# old is left out", "from_env: P_PASSWORD"] {
        assert!(file.contains(words), "{words} in {file}");
    }
    assert!(!file.contains("canary") && !file.contains(&cloud.lab.cluster.password()), "{file}");
    let adopter = &cloud.lab.user;
    adopter.write_fleet(&file);
    let password = [("P_PASSWORD", "canary-of-root")];
    adopter.run_with(&password, "adopt --yes").await.exits(0);
    adopter.run_with(&password, "plan --exit-code").await.exits(0);

    let fresh = crate::support::Lab::new(&file).await;
    fresh.user.run_with(&password, "apply --yes").await.exits(0);
    for name in ["a", "b", "c"] {
        let [ours, theirs] = [fresh.config(name).await, cloud.lab.config(name).await];
        let facts = |config: &serde_json::Value| {
            (
                ["cores", "memory", "features", "unprivileged"].map(|key| config[key].clone()),
                config["net0"].to_string().contains("tag=7"),
            )
        };
        assert_eq!(facts(&ours), facts(&theirs));
    }
}

#[tokio::test]
async fn a_password_of_the_maps_gets_a_variable_of_its_guests() {
    let cloud = Cloud::new(BUILT_IN, "").await;
    cloud.write("map", "small: [{a: {password: canary-one}}, {b: {password: canary-two}}]");
    let file = cloud.lab.run("convert salt -c . -m map --json").await.exits(0).json();
    assert_eq!(["a", "b"].map(|key| &file["guests"][key]["password"]["from_env"]), ["A_PASSWORD", "B_PASSWORD"]);
}
