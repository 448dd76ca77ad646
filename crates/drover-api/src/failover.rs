//! Which of a cluster's nodes a request goes to.

use std::sync::{Arc, Mutex, PoisonError};

use crate::{Endpoint, Error, ErrorKind, Request};

pub(crate) type OnFailover = Arc<dyn Fn(&Error, &Endpoint) + Send + Sync>;

/// One node, and a pool of connections that trusts its certificate.
pub(crate) struct Route {
    pub(crate) endpoint: Endpoint,
    pub(crate) http: reqwest::Client,
}

/// All requests use one route, for as long as it answers.
pub(crate) struct Routes {
    all: Vec<Route>,
    state: Mutex<State>,
    on_failover: Option<OnFailover>,
}

#[derive(Default)]
struct State {
    current: usize,
    /// The route that was given up and why, until another has answered.
    given_up: Option<(usize, Error)>,
}

impl Routes {
    pub(crate) fn new(all: Vec<Route>, on_failover: Option<OnFailover>) -> Self {
        Self { all, state: Mutex::default(), on_failover }
    }

    pub(crate) fn are_several(&self) -> bool {
        self.all.len() > 1
    }

    /// Every route once, with its number, from the current one on.
    pub(crate) fn in_turn(&self) -> impl Iterator<Item = (usize, &Route)> {
        let current = self.state.lock().unwrap_or_else(PoisonError::into_inner).current;
        self.all.iter().enumerate().cycle().skip(current).take(self.all.len())
    }

    /// Of many requests that fail side by side, only the first moves on.
    pub(crate) fn failed(&self, number: usize, error: &Error) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if state.current == number {
            state.current = (number + 1) % self.all.len();
            state.given_up.get_or_insert_with(|| (number, error.clone()));
        }
    }

    pub(crate) fn answered(&self, number: usize, route: &Route) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let is_current = state.current == number;
        let given_up = state.given_up.take_if(|_| is_current).filter(|(former, _)| *former != number);
        drop(state);
        if let (Some((_, reason)), Some(observer)) = (given_up, &self.on_failover) {
            observer(&reason, &route.endpoint);
        }
    }
}

/// Whether a failure is the doing of the node that was dialled, or of a reverse proxy that cannot reach it.
pub(crate) fn is_fault_of_route(error: &Error) -> bool {
    match error.status() {
        Some(status) => matches!(status, 502..=504),
        None => error.kind() != ErrorKind::Unreadable,
    }
}

/// Whether sending the request to another node is sure not to carry it out twice.
pub(crate) fn may_go_elsewhere(request: &Request, error: &Error) -> bool {
    request.is_repeatable() || matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Certificate)
}

/// One error for a request that no node served, with a line for each.
pub(crate) fn combined(earlier: Option<Error>, latest: Error) -> Error {
    let Some(mut earlier) = earlier else { return latest };
    earlier.0.message = format!("{}\n{}", earlier.message(), latest.message());
    earlier
}
