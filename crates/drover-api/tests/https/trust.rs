//! Which servers are given the credentials.

use drover_api::{Client, Connection, Error, ErrorKind, SetupError, Trust};
use rcgen::{KeyPair, SanType, date_time_ymd};

use crate::certificates::Identity;
use crate::server::Server;
use crate::{client_at, password, read, token};

fn pin(identity: &Identity) -> Trust {
    Trust::Fingerprint(identity.fingerprint().parse().unwrap())
}

fn authority(identity: &Identity) -> Trust {
    Trust::Authority(identity.authority_pem.clone().into())
}

fn misnamed() -> Identity {
    Identity::with(|node| node.subject_alt_names = vec![SanType::DnsName("pve1.invalid".try_into().unwrap())])
}

fn expired() -> Identity {
    Identity::with(|node| node.not_after = date_time_ymd(2001, 1, 1))
}

async fn assert_accepted(server: &Server, trust: Trust) {
    assert_eq!(read(&client_at(server.address, token(), trust)).await.unwrap(), 1);
}

/// Checks that neither kind of login is sent, and that the certificate is named.
async fn refusal(server: &Server, trust: Trust) -> Error {
    let with_password = read(&client_at(server.address, password(), trust.clone())).await.unwrap_err();
    let with_token = read(&client_at(server.address, token(), trust)).await.unwrap_err();
    for error in [&with_password, &with_token] {
        assert_eq!(error.kind(), ErrorKind::Certificate, "{error}");
        assert_eq!(error.fingerprint().unwrap().to_string(), server.identity.fingerprint());
    }
    assert!(server.seen().is_empty());
    with_token
}

#[tokio::test]
async fn a_pinned_certificate_is_accepted_whatever_its_name_and_dates() {
    for identity in [Identity::new(), misnamed(), expired(), Identity { is_tls12_only: true, ..Identity::new() }] {
        let server = Server::presenting(identity).await;
        assert_accepted(&server, pin(&server.identity)).await;
    }
}

#[tokio::test]
async fn any_authority_in_a_bundle_is_accepted() {
    let server = Server::presenting(Identity::new()).await;
    let bundle = Identity::new().authority_pem + &server.identity.authority_pem;
    assert_accepted(&server, Trust::Authority(bundle.into())).await;
}

#[tokio::test]
async fn insecure_accepts_any_certificate() {
    assert_accepted(&Server::presenting(expired()).await, Trust::Insecure).await;
}

#[tokio::test]
async fn an_unknown_certificate_is_refused_and_named() {
    let server = Server::presenting(Identity::new()).await;
    let expected =
        format!("the certificate of https://{} is not trusted: no trusted authority issued it", server.address);
    assert_eq!(refusal(&server, Trust::System).await.message(), expected);
}

#[tokio::test]
async fn a_wrong_pin_is_refused() {
    let error = refusal(&Server::presenting(Identity::new()).await, pin(&Identity::new())).await;
    assert!(error.message().ends_with("it is not the one whose fingerprint was given"), "{error}");
}

#[tokio::test]
async fn the_authority_of_another_cluster_is_refused() {
    // Every cluster's authority has much the same name, so it is the signature that fails.
    let error = refusal(&Server::presenting(Identity::new()).await, authority(&Identity::new())).await;
    assert!(error.message().ends_with("no trusted authority issued it"), "{error}");
}

#[tokio::test]
async fn an_authority_vouches_only_for_the_right_name_and_time() {
    for (identity, reason) in [(misnamed(), "pve1.invalid"), (expired(), "it has expired")] {
        let server = Server::presenting(identity).await;
        let error = refusal(&server, authority(&server.identity)).await;
        assert!(error.message().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn the_pinned_certificate_without_its_key_is_refused() {
    for is_tls12_only in [false, true] {
        let identity = Identity { key: KeyPair::generate().unwrap(), is_tls12_only, ..Identity::new() };
        let server = Server::presenting(identity).await;
        let error = refusal(&server, pin(&server.identity)).await;
        assert!(error.message().ends_with("the server did not prove that it holds the key"), "{error}");
    }
}

#[tokio::test]
async fn a_refused_certificate_is_not_blamed_for_a_later_outage() {
    let server = Server::presenting(Identity::new()).await;
    let client = client_at(server.address, token(), pin(&Identity::new()));
    assert_eq!(read(&client).await.unwrap_err().kind(), ErrorKind::Certificate);
    server.stop().await;
    assert_eq!(read(&client).await.unwrap_err().kind(), ErrorKind::Unreachable);
}

#[test]
fn an_authority_must_be_a_certificate() {
    for pem in ["", "/etc/pve/pve-root-ca.pem", &KeyPair::generate().unwrap().serialize_pem()] {
        let connection = Connection::new("127.0.0.1".parse().unwrap(), token(), Trust::Authority(pem.into()));
        assert_eq!(Client::new(connection).unwrap_err(), SetupError::MalformedAuthority);
    }
}
