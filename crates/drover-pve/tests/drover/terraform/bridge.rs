//! What Pulumi's bridge asks of a provider.

use super::*;

#[tokio::test]
async fn each_type_has_the_prefix_and_each_resource_a_computed_id() {
    let schemas: Schemas = Bridge::new().await.call("GetProviderSchema", ()).await;
    assert!(schemas.resources.keys().chain(schemas.data_sources.keys()).all(|name| name.starts_with("proxmox_")));
    assert_eq!(schemas.resources.len(), 12);
    for (name, schema) in schemas.resources {
        let has_id = |it: &Attribute| it.name == "id" && it.computed && it.kind == b"\"string\"";
        assert!(schema.block.unwrap().attributes.iter().any(has_id), "{name}");
    }
}

#[tokio::test]
async fn a_guest_is_validated_made_imported_and_destroyed() {
    let bridge = Bridge::new().await;
    let config = json!({"name": "web-1a2b3c4", "node_name": "pve1", "clone": [{"vm_id": 9000}]});
    let verdict: Verdict =
        bridge.call("ValidateResourceConfig", Configuration { name: VM.to_owned(), config: encoded(&config) }).await;
    assert_eq!(verdict.diagnostics, []);
    let preview = json!({"name": UNKNOWN, "node_name": "pve1", "disk": UNKNOWN, "cpu": [{"cores": UNKNOWN}]});
    assert_eq!(bridge.plan(VM, &Kept::default(), &preview).await.without_errors().state["cpu"][0]["cores"], UNKNOWN);

    let made = bridge.apply(VM, &Kept::default(), &config).await.without_errors();
    bridge.is_settled(VM, &made, &config).await;
    let imported: Imported =
        bridge.call("ImportResourceState", Import { name: VM.to_owned(), id: "pve1/100".to_owned() }).await;
    let Read { state, private, .. } = imported.resources[0].clone();
    bridge.is_settled(VM, &Kept::of(state, private, &[]), &json!({"name": "web-1a2b3c4", "node_name": "pve1"})).await;
    let listed: State =
        bridge.call("ReadDataSource", Configuration { name: format!("{VM}s"), config: encoded(&json!({})) }).await;
    assert_eq!(Kept::of(listed.state, Vec::new(), &[]).state["vms"][0]["vm_id"], 100);
    assert!(bridge.apply(VM, &made, &Value::Null).await.without_errors().state.is_null());
    assert!(bridge.lab.names().await.is_empty());
}

#[tokio::test]
async fn every_failure_is_a_diagnostic() {
    let bridge = Bridge::new().await;
    bridge.read("proxmox_vm_qemu", &Kept::default()).await.says("Telmate");
    let rubbish = Some(Encoded { msgpack: vec![0x91; 100_000], json: Vec::new() });
    let verdict: Verdict =
        bridge.call("ValidateResourceConfig", Configuration { name: VM.to_owned(), config: rubbish }).await;
    assert_eq!(verdict.diagnostics[0].summary, "A value cannot be read");
    for (id, words) in [("web", "Invalid id"), ("pve1/555", "does not exist"), ("pve1/9000", "does not exist")] {
        let imported: Imported =
            bridge.call("ImportResourceState", Import { name: CT.to_owned(), id: id.to_owned() }).await;
        Kept::of(None, Vec::new(), &imported.diagnostics).says(words);
    }
    let stored = Some(StoredState { json: b"{}".to_vec() });
    let moving = Move { source: "proxmox_lxc".to_owned(), target: CT.to_owned(), stored, ..Move::default() };
    Kept::of(None, Vec::new(), &bridge.call::<State>("MoveResourceState", moving).await.diagnostics).says("Telmate");
}

#[tokio::test]
async fn only_its_starter_is_served_and_only_that_ends_it() {
    let mut bridge = Bridge::new().await;
    let stranger = connect(&bridge.handshake, &identity()).await;
    assert!(send::<Schemas>(stranger, "tfplugin6.Provider/GetProviderSchema", ()).await.is_err());
    bridge.process.signal(rustix::process::Signal::INT);
    bridge.apply(VM, &Kept::default(), &json!({"node_name": "pve1"})).await.without_errors();
    send::<()>(bridge.sender, "plugin.GRPCController/Shutdown", ()).await.unwrap();
    assert_eq!(bridge.process.end().await.exits(0).stderr, "");
    bridge.lab.run("terraform serve").await.refuses(2, "this is a provider");
}
