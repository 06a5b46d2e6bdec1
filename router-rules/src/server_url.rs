//! `mysql://user:password@host:port`.

use std::fmt;

use percent_encoding::percent_decode_str;
use url::Host;

use crate::ServerTls;
use crate::fault::Problem;
use crate::secret::{Environment, Secret, referenced_password, referenced_value};

const DEFAULT_PORT: u16 = 3306;

/// A server, and the account that Rhumb uses on it. It displays as `host:port`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServerUrl {
    /// A name in lower case, or an IP address without brackets.
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Secret,
    /// From its group.
    pub tls: Option<ServerTls>,
}

impl ServerUrl {
    /// No problem repeats any part of `text`: in a malformed URL, any part may be the password.
    pub(crate) fn parse(text: &str, environment: Environment) -> Result<Self, Problem> {
        let whole = referenced_value(text.trim(), environment)?;
        let url = whole.as_deref().unwrap_or(text).trim();
        let rest = url.strip_prefix("mysql://").ok_or_else(|| malformed("does not start with mysql://"))?;
        // A general URL parser ends the account at the first '/', '#' or '?', and so reads a password that holds
        // one as the host.
        let (account, address) = rest.rsplit_once('@').ok_or_else(|| malformed("names no user"))?;
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        if user.is_empty() {
            return Err(malformed("names no user"));
        }
        if user.contains("${") || address.contains("${") {
            return Err(Problem::new(
                "the URL has \"${...}\" outside its password",
                "Take either the password or the whole URL from the environment",
            ));
        }
        let password = match referenced_password(password, environment)? {
            Some(value) => value,
            None => percent_decoded(password)?,
        };
        let (host, port) = parse_address(address.strip_suffix('/').unwrap_or(address))?;
        Ok(Self { host, port, user: percent_decoded(user)?, password: Secret::new(password), tls: None })
    }

    /// What two URLs share when they plainly name one server.
    pub(crate) fn endpoint(&self) -> (String, u16) {
        let host = if self.host == "localhost" { "127.0.0.1" } else { &self.host };
        (host.to_owned(), self.port)
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') { write!(formatter, "[{host}]:{port}") } else { write!(formatter, "{host}:{port}") }
    }
}

fn parse_address(address: &str) -> Result<(String, u16), Problem> {
    if address.contains(['/', '?', '#']) {
        return Err(Problem::new(
            "the URL has a database or options after the server's address",
            "End it at the port; a database's `schema` names what is used on the server",
        ));
    }
    let (host, port) = match address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok().filter(|&port| port != 0)),
        None => (address, Some(DEFAULT_PORT)),
    };
    let port = port.ok_or_else(|| malformed("has a port that is not a number from 1 to 65535"))?;
    match Host::parse(host) {
        Ok(Host::Ipv6(address)) => Ok((address.to_string(), port)),
        // URL parsers read `10.0.1` and `010.0.0.1` as other addresses than the one meant.
        Ok(Host::Ipv4(address)) if address.to_string() == host => Ok((host.to_owned(), port)),
        Ok(Host::Domain(name)) => Ok((name, port)),
        _ => Err(malformed("has no valid host (an IPv6 address goes in brackets)")),
    }
}

fn percent_decoded(text: &str) -> Result<String, Problem> {
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) => Ok(decoded.into_owned()),
        Err(_) => Err(Problem::new("the URL has a %-escape that is not UTF-8", "Write a literal % as %25")),
    }
}

fn malformed(how: &str) -> Problem {
    Problem::new(format!("the URL {how}"), "Write it as \"mysql://user:password@host:3306\"")
}
