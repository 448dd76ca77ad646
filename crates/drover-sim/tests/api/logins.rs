//! Tickets, second factors, groups, and the calls that manage them.

use std::time::{Duration, SystemTime};

use aws_lc_rs::hmac;
use serde_json::{Value, json};
use tokio::time::{Instant, advance};

use crate::direct::*;
use crate::support::*;

const FAILURE: &str = "401 authentication failure";
const LOG_IN: &str = "POST /access/ticket username=ops@pve";

fn with_second_factor() -> (Cluster, Direct) {
    let cluster = scene("users: { id: ops@pve, password: secret, totp: MFRGGZDFMY, recovery-keys: [one, two] }");
    let client = Direct::anonymous(&cluster);
    (cluster, client)
}

fn code(periods_ahead: u64) -> String {
    let period = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 30 + periods_ahead;
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, b"abcdef"), &period.to_be_bytes());
    let bytes = &tag.as_ref()[usize::from(tag.as_ref()[19] & 15)..];
    format!("totp:{:06}", (u32::from_be_bytes(*bytes.first_chunk().unwrap()) << 1 >> 1) % 1_000_000)
}

async fn respond(client: &Direct, response: &str) -> Result<Value, String> {
    let half = ok!(client, "{LOG_IN} password=secret");
    client.send(&format!("{LOG_IN} tfa-challenge={} password={response}", half["ticket"].as_str().unwrap())).await
}

#[tokio::test]
async fn a_password_alone_buys_half_a_ticket() {
    let (cluster, client) = with_second_factor();
    let half = ok!(client, "{LOG_IN} password=secret");
    let challenge = half["ticket"].as_str().unwrap();
    assert!(half["NeedTFA"] == 1 && challenge.contains("!tfa!"));
    assert_eq!(refused!(Direct::with_ticket(&cluster, &half), "GET /version"), "401 Authentication failed!");
    assert_eq!(refused!(client, "{LOG_IN} password={challenge}"), FAILURE);
    assert_eq!(refused!(client, "{LOG_IN} tfa-challenge={challenge} password={0} otp={0}", code(0)), FAILURE);
    assert_eq!(refused!(client, "{LOG_IN} tfa-challenge={challenge}x password={}", code(0)), FAILURE);

    let code = code(0);
    let whole = respond(&client, &code).await.unwrap();
    ok!(Direct::with_ticket(&cluster, &whole), "GET /version");
    assert_eq!(respond(&client, &code).await.unwrap_err(), FAILURE);
    let renewed = ok!(client, "{LOG_IN} password={}", whole["ticket"].as_str().unwrap());
    assert!(renewed["NeedTFA"].is_null());
}

#[tokio::test]
async fn wrong_codes_lock_totp_until_a_recovery_key_is_spent() {
    let (cluster, client) = with_second_factor();
    for _ in 0..8 {
        assert_eq!(respond(&client, "totp:wrong").await.unwrap_err(), FAILURE);
    }
    assert_eq!(respond(&client, &code(0)).await.unwrap_err(), FAILURE);
    assert_eq!(column(&ok!(cluster, "GET /access/users"), "totp-locked"), ["1", "null"]);
    respond(&client, "recovery:two").await.unwrap();
    respond(&client, "recovery:two").await.unwrap_err();
    ok!(client, "{LOG_IN} password=secret otp={}", code(0));
}

#[tokio::test]
async fn a_second_factor_is_added_with_a_ticket_and_never_a_token() {
    let cluster = scene("users: { id: ops@pve, password: secret }");
    let add = "POST /access/tfa/ops@pve type=totp totp=otpauth://totp/a?secret=MFRGGZDFMY";
    assert!(refused!(Direct::admin(&cluster), "{add}").contains("not available with API token"));
    let client = Direct::with_ticket(&cluster, &ok!(Direct::anonymous(&cluster), "{LOG_IN} password=secret"));
    assert_eq!(refused!(client, "{add} password=secret value=x"), "500 failed to verify TOTP challenge");
    ok!(client, "{add} password=secret value={}", &code(0)[5..]);
    let keys = ok!(client, "POST /access/tfa/ops@pve type=recovery password=secret");
    respond(&client, &format!("recovery:{}", keys["recovery"][9].as_str().unwrap())).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_ticket_lasts_two_hours_and_a_refusal_takes_three_seconds() {
    let cluster = paced();
    let log_in = async |password: &str| {
        ok!(Direct::anonymous(&cluster), "POST /access/ticket username=root realm=pam password={password}")
    };
    let first = log_in(&cluster.0.password()).await;
    advance(Duration::from_secs(7190)).await;
    let second = log_in(first["ticket"].as_str().unwrap()).await;
    advance(Duration::from_secs(20)).await;

    ok!(Direct::with_ticket(&cluster, &second), "POST /pools poolid=a");
    let began = Instant::now();
    // The ticket wins over a good token.
    let both =
        Direct::with_ticket(&cluster, &first).with("Authorization", &format!("PVEAPIToken={}", cluster.0.token()));
    assert_eq!(refused!(both, "GET /version"), "401 Authentication failed!");
    assert_eq!(began.elapsed().as_secs(), 3);
}

#[tokio::test]
async fn a_users_own_entry_replaces_its_groups_on_that_level() {
    let cluster = Cluster::new();
    ok!(cluster, "POST /access/groups groupid=team");
    ok!(cluster, "POST /access/users userid=ops@pve groups=team");
    ok!(cluster, "PUT /access/acl path=/vms roles=PVEVMAdmin groups=team");
    let may_allocate =
        async || ok!(cluster, "GET /access/permissions userid=ops@pve path=/vms/100")["/vms/100"]["VM.Allocate"] == 1;
    assert!(may_allocate().await);
    ok!(cluster, "PUT /access/acl path=/ roles=PVEAuditor users=ops@pve");
    assert!(may_allocate().await);
    ok!(cluster, "PUT /access/acl path=/vms roles=PVEAuditor users=ops@pve");
    assert!(!may_allocate().await);

    assert_eq!(ok!(cluster, "GET /access/groups/team"), json!({ "members": ["ops@pve"] }));
    assert_eq!(column(&ok!(cluster, "GET /access/acl"), "type"), ["user", "group", "user"]);
    ok!(cluster, "DELETE /access/groups/team");
    assert_eq!(ok!(cluster, "GET /access/users/ops@pve")["groups"], json!([]));
    ok!(cluster, "DELETE /access/users/ops@pve");
    assert_eq!(ok!(cluster, "GET /access/acl"), json!([]));
    assert!(refused!(cluster, "PUT /access/acl path=/vm roles=PVEAuditor users=root@pam").contains("invalid ACL path"));
}

#[tokio::test]
async fn a_token_ends_with_its_deletion_or_when_its_user_is_disabled() {
    let cluster = scene("users: [{ id: ops@pve, tokens: [{ name: one, secret: a }, { name: two, secret: b }] }]");
    let [one, two] = ["ops@pve!one=a", "ops@pve!two=b"].map(|token| Direct::with_token(&cluster, token));
    assert_eq!(refused!(one, "DELETE /access/users/ops@pve/token/two"), "403 Permission check failed");
    ok!(cluster, "DELETE /access/users/ops@pve/token/one");
    refused!(one, "GET /version");
    ok!(two, "GET /version");
    assert_eq!(
        ok!(cluster, "GET /access/users/ops@pve/token"),
        json!([{ "tokenid": "two", "privsep": 1, "expire": 0 }])
    );
    ok!(cluster, "PUT /access/users/ops@pve enable=0");
    refused!(two, "GET /version");
}

#[tokio::test]
async fn only_custom_roles_can_be_changed() {
    let cluster = Cluster::new();
    ok!(cluster, "POST /access/roles roleid=Look privs=VM.Audit");
    ok!(cluster, "PUT /access/roles/Look privs=Sys.Audit privs=Pool.Audit append=1");
    assert_eq!(ok!(cluster, "GET /access/roles/Look"), json!({ "VM.Audit": 1, "Sys.Audit": 1, "Pool.Audit": 1 }));
    assert_eq!(refused!(cluster, "DELETE /access/roles/PVEAdmin"), "auto-generated role 'PVEAdmin' cannot be deleted");
    ok!(cluster, "DELETE /access/roles/Look");
    assert!(!column(&ok!(cluster, "GET /access/roles"), "special").contains(&"0".to_owned()));
}
