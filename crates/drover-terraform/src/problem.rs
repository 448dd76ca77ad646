//! What Terraform shows as an error or a warning.

use drover_api::{Error, ErrorKind};

/// Where in a resource something is, such as `disk.0.size`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Path(pub(crate) String);

impl Path {
    pub(crate) fn then(&self, step: impl std::fmt::Display) -> Self {
        Self(if self.0.is_empty() { step.to_string() } else { format!("{}.{step}", self.0) })
    }
}

impl From<&str> for Path {
    fn from(path: &str) -> Self {
        Self(path.to_owned())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Problem {
    pub(crate) is_error: bool,
    pub(crate) summary: String,
    pub(crate) detail: String,
    pub(crate) path: Path,
}

pub(crate) type Outcome<T = ()> = Result<T, Problem>;

impl Problem {
    pub(crate) fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { is_error: true, summary: summary.into(), detail: detail.into(), path: Path::default() }
    }

    pub(crate) fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { is_error: false, ..Self::error(summary, detail) }
    }

    pub(crate) fn at(self, path: impl Into<Path>) -> Self {
        Self { path: path.into(), ..self }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let advice = match (error.kind(), error.fingerprint()) {
            (_, Some(pin)) => {
                Some(format!("Check this fingerprint and set DROVER_FINGERPRINT={pin}, or set `insecure`."))
            }
            (ErrorKind::Unauthenticated, _) => {
                Some("Check `api_token`, or `username` with its realm and `password`.".to_owned())
            }
            _ => None,
        };
        let lines: Vec<String> =
            [error.to_string()].into_iter().chain(error.log().iter().cloned()).chain(advice).collect();
        Self::error(format!("{} failed", error.request()), lines.join("\n"))
    }
}

/// An answer, or `None` if the thing is not there.
pub(crate) fn unless_missing<T>(answer: Result<T, Error>) -> Outcome<Option<T>> {
    match answer {
        Err(error) if error.kind() == ErrorKind::Missing => Ok(None),
        answer => Ok(Some(answer?)),
    }
}
