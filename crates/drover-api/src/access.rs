//! The calls about logins themselves: realms, tokens, and whether a login may do anything.

use std::collections::BTreeMap;

use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Client, Credentials, Error, ErrorKind, Method, Request, lenient};

impl Client {
    /// The realms that users can be in, sorted. No credential is sent, so this works when the login does not.
    pub async fn realms(&self) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Realm {
            #[serde(deserialize_with = "lenient::text")]
            realm: String,
        }
        let request = Request::new(Method::Get, ["access", "domains"]);
        let answer = self.0.transport.send(&request, None, HeaderMap::new()).await?;
        let mut realms: Vec<_> =
            self.decode::<Vec<Realm>>(&request, answer.data)?.into_iter().map(|it| it.realm).collect();
        realms.sort();
        Ok(realms)
    }

    /// Whether this login holds any privilege anywhere. One that holds none is refused no list: they are just empty.
    pub async fn has_any_privilege(&self) -> Result<bool, Error> {
        let everywhere = Request::new(Method::Get, ["access", "permissions"]);
        // The top is asked about first, since the whole answer has a row for each guest in a pool.
        for request in [everywhere.clone().with("path", "/"), everywhere] {
            let paths: BTreeMap<String, Map<String, Value>> = self.call_for(&request).await?;
            if paths.values().any(|privileges| !privileges.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes an API token with all the rights of this login's user.
    pub async fn create_token(&self, name: &str, comment: &str) -> Result<Credentials, Error> {
        let request = self.token_request(Method::Post, name).with("privsep", 0).with("comment", comment);
        let answer = self.call(&request).await?;
        let secret = answer.get("value").and_then(Value::as_str).unwrap_or_default();
        self.0.transport.secrets.remember(secret);
        Credentials::token(&format!("{}!{name}={secret}", self.0.login.credentials.user()))
            .map_err(|_| Error::new(ErrorKind::BadAnswer, &request, "the answer holds no token"))
    }

    /// Revokes an API token of this login's user.
    pub async fn delete_token(&self, name: &str) -> Result<(), Error> {
        self.call(&self.token_request(Method::Delete, name)).await.map(drop)
    }

    fn token_request(&self, method: Method, name: &str) -> Request {
        Request::new(method, ["access", "users", self.0.login.credentials.user(), "token", name])
    }
}
