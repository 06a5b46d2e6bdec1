//! Passwords, and `${NAME}` references to the environment.

use std::fmt;

use crate::fault::Problem;

/// Gives an environment variable's value by its name.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A password. It has no `Display`, and `Debug` hides it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Secret(String);

impl Secret {
    pub fn new(password: impl Into<String>) -> Self {
        Self(password.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}

/// The variable's value if all of `text` is `${NAME}`.
pub fn referenced_value(text: &str, environment: Environment) -> Result<Option<String>, Problem> {
    let Some(name) = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) else { return Ok(None) };
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Ok(None);
    }
    // An empty value is nearly always a deployment's mistake, and would open an account to everyone.
    match environment(name).filter(|value| !value.is_empty()) {
        Some(value) => Ok(Some(value)),
        None => Err(Problem::new(
            format!("the environment variable {name} is not set, or is empty"),
            "Set it for the rhumb process",
        )),
    }
}

/// As `referenced_value`, but a botched reference is refused: taken literally, it would become the password.
pub fn referenced_password(text: &str, environment: Environment) -> Result<Option<String>, Problem> {
    match referenced_value(text, environment)? {
        None if text.contains("${") => Err(Problem::new(
            "the password holds `${` but is not one whole \"${ENV_NAME}\"",
            "Put the whole password in one environment variable",
        )),
        value => Ok(value),
    }
}
