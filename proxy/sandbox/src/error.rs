use std::io;
use std::time::Duration;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("found no `{0}`: install MariaDB or MySQL 8.4, or set RHUMB_MYSQLD to the path of mariadbd or mysqld")]
    NoProgram(&'static str),
    #[error("could not {action}")]
    Io { action: String, source: io::Error },
    #[error("{program} ended ({status}). Its log ends with:\n{log}")]
    Ended { program: String, status: std::process::ExitStatus, log: String },
    #[error("waited {} s for {what}", waited.as_secs())]
    TimedOut { what: String, waited: Duration },
    #[error(transparent)]
    Sql(#[from] mysql_async::Error),
    #[error("group {0} has no running replica to promote")]
    NoHeir(String),
}

impl Error {
    /// For `map_err`: `action` completes "could not ...".
    pub(crate) fn io<E: Into<io::Error>>(action: impl Into<String>) -> impl FnOnce(E) -> Self {
        move |source| Self::Io { action: action.into(), source: source.into() }
    }
}
