//! Faults that a test has ordered. Each is used once, in the order given.

use tokio::sync::watch;

use crate::refusal::Refusal;

/// A task that stops in the middle of its work, locks held, until this is released or dropped.
#[derive(Debug)]
#[must_use = "dropping this lets the task go on"]
pub struct HeldTask {
    reached: watch::Receiver<bool>,
}

impl HeldTask {
    /// Waits until the task has stopped in the middle of its work.
    pub async fn reached(&self) {
        let _ = self.reached.clone().wait_for(|reached| *reached).await;
    }

    /// Lets the task go on.
    pub fn release(self) {}
}

/// The worker's end of a [`HeldTask`].
pub(crate) struct Hold(watch::Sender<bool>);

impl Hold {
    pub(crate) async fn until_released(self) {
        self.0.send_replace(true);
        self.0.closed().await;
    }
}

pub(crate) enum RequestFault {
    Refuse(Refusal),
    LoseAnswer,
}

#[derive(Default)]
pub(crate) struct Faults {
    holds: Vec<(String, Hold)>,
    failures: Vec<(String, String)>,
    requests: Vec<((String, String), RequestFault)>,
}

impl Faults {
    pub(crate) fn hold_task(&mut self, task_type: &str) -> HeldTask {
        let (sender, reached) = watch::channel(false);
        self.holds.push((task_type.to_owned(), Hold(sender)));
        HeldTask { reached }
    }

    pub(crate) fn fail_task(&mut self, task_type: &str, message: &str) {
        self.failures.push((task_type.to_owned(), message.to_owned()));
    }

    pub(crate) fn disturb_request(&mut self, method: &str, path_suffix: &str, fault: RequestFault) {
        self.requests.push(((method.to_ascii_uppercase(), path_suffix.to_owned()), fault));
    }

    pub(crate) fn take_for_task(&mut self, task_type: &str) -> (Option<Hold>, Option<String>) {
        self.holds.retain(|(_, hold)| !hold.0.is_closed());
        (take(&mut self.holds, |wanted| wanted == task_type), take(&mut self.failures, |wanted| wanted == task_type))
    }

    pub(crate) fn take_for_request(&mut self, method: &str, path: &str) -> Option<RequestFault> {
        take(&mut self.requests, |(wanted, suffix)| wanted == method && path.ends_with(suffix.as_str()))
    }
}

fn take<K, T>(ordered: &mut Vec<(K, T)>, matches: impl Fn(&K) -> bool) -> Option<T> {
    let position = ordered.iter().position(|(key, _)| matches(key))?;
    Some(ordered.remove(position).1)
}
