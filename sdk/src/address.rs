//! Where the proxy is, and how a session there is pinned to a shard.

use std::path::PathBuf;
use std::time::Duration;

use mysql_async::{Conn, Opts, OptsBuilder, SslOpts};
use url::Url;

use crate::error::{Error, root_cause};
use crate::scan::line::Line;

const PRIMARY_SUFFIX: &str = "@primary";
const REPLICA_SUFFIX: &str = "@replica";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The protocol's ceiling. The driver refuses any row above its own limit, whatever the shard's server allows.
const MAX_PACKET_BYTES: usize = 1 << 30;
const RESERVED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// A URL, with its database taken apart as `name[:shard[@primary|@replica]]`.
#[derive(Clone)]
pub(crate) struct Address {
    url: String,
    options: Opts,
    database: String,
    pinned_shard: Option<u32>,
    replica: bool,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
        let options = options_of(url).ok_or(Error::Url("is malformed or has an unknown option"))?;
        let path = options.db_name().unwrap_or_default();
        let (database, pin) = path.split_once(':').map_or((path, None), |(database, pin)| (database, Some(pin)));
        if database.is_empty() {
            return Err(Error::Url("names no database"));
        }
        // A slash in a password pushes the rest of it into the path, where a later error would print it.
        if database.contains(['@', '/']) {
            return Err(Error::Url("has `@` or `/` in its database name"));
        }
        let pinned_shard = pin
            .map(|pin| pin.strip_suffix(REPLICA_SUFFIX).or(pin.strip_suffix(PRIMARY_SUFFIX)).unwrap_or(pin).parse())
            .transpose()
            .map_err(|_| Error::Url("has a pin that is not like DATABASE:17 or DATABASE:17@replica"))?;
        Ok(Self {
            url: url.to_owned(),
            database: database.to_owned(),
            pinned_shard,
            replica: path.ends_with(REPLICA_SUFFIX),
            options,
        })
    }

    pub(crate) fn pinned_shard(&self) -> Option<u32> {
        self.pinned_shard
    }

    /// Opens a session on the whole logical database.
    pub(crate) async fn connect(&self) -> Result<Conn, Error> {
        self.open(&self.database).await
    }

    pub(crate) fn database(&self) -> &str {
        &self.database
    }

    /// The URL as it was given, with another pin or none.
    pub(crate) fn url(&self, shard: Option<u32>) -> String {
        let (base, options) = self.url.split_at(self.url.find('?').unwrap_or(self.url.len()));
        let server = base.rsplit_once('/').map_or(base, |(server, _)| server);
        let database = percent_encoding::utf8_percent_encode(&self.database, RESERVED);
        format!("{server}/{database}{}{options}", shard.map(|shard| format!(":{shard}")).unwrap_or_default())
    }

    /// Opens a session on the primaries of the whole logical database.
    pub(crate) async fn connect_to_primaries(&self) -> Result<Conn, Error> {
        self.open(&format!("{}{PRIMARY_SUFFIX}", self.database)).await
    }

    /// Opens a session that sees one shard.
    pub(crate) async fn connect_to_shard(&self, shard: u32, replica: bool) -> Result<Conn, Error> {
        self.check_reaches(shard)?;
        self.open(&format!("{}:{shard}{}", self.database, self.suffix(replica))).await
    }

    /// Opens a session that sees all that the URL does, for statements that name their shard.
    pub(crate) async fn connect_to_read(&self, replica: bool) -> Result<Conn, Error> {
        self.open(&self.path_to_read(replica)).await
    }

    /// The same without the driver. `None` if the URL has options, such as TLS, which only the driver knows.
    pub(crate) async fn open_line(&self, replica: bool) -> Result<Option<Line>, Error> {
        if self.url.contains('?') {
            return Ok(None);
        }
        self.dial(&self.path_to_read(replica), Line::open).await.map(Some)
    }

    fn path_to_read(&self, replica: bool) -> String {
        let pin = self.pinned_shard.map(|shard| format!(":{shard}")).unwrap_or_default();
        format!("{}{pin}{}", self.database, self.suffix(replica))
    }

    pub(crate) fn check_reaches(&self, wanted: u32) -> Result<(), Error> {
        let other = self.pinned_shard.filter(|&pinned| pinned != wanted);
        other.map_or(Ok(()), |pinned| Err(Error::OtherShard { pinned, wanted }))
    }

    /// With neither suffix the proxy may send a read to a replica, which could lack rows.
    fn suffix(&self, replica: bool) -> &'static str {
        if replica || self.replica { REPLICA_SUFFIX } else { PRIMARY_SUFFIX }
    }

    async fn open(&self, database: &str) -> Result<Conn, Error> {
        self.dial(database, Conn::new).await
    }

    async fn dial<T, F>(&self, database: &str, log_in: impl FnOnce(Opts) -> F) -> Result<T, Error>
    where
        F: Future<Output = mysql_async::Result<T>>,
    {
        let options = OptsBuilder::from_opts(self.options.clone())
            .db_name(Some(database))
            // Or the driver would ask for @@socket and reconnect there, past the proxy.
            .prefer_socket(false)
            // Only the driver's own pool uses it, and asking for it takes a round trip.
            .wait_timeout(self.options.wait_timeout().or(Some(0)))
            .max_allowed_packet(self.options.max_allowed_packet().or(Some(MAX_PACKET_BYTES)));
        let reason = match tokio::time::timeout(CONNECT_TIMEOUT, log_in(options.into())).await {
            Ok(Err(error @ mysql_async::Error::Io(_))) => root_cause(&error),
            Ok(outcome) => return Ok(outcome?),
            Err(_) => format!("no answer in {} seconds", CONNECT_TIMEOUT.as_secs()),
        };
        Err(Error::Connect {
            address: format!("{}:{}", self.options.ip_or_hostname(), self.options.tcp_port()),
            reason,
        })
    }
}

/// The driver's options, and `tls_ca=FILE`, which asks for TLS and trusts only the authorities in that file.
fn options_of(url: &str) -> Option<Opts> {
    let mut url = Url::parse(url).ok()?;
    let (own, others): (Vec<_>, Vec<_>) = url.query_pairs().into_owned().partition(|(key, _)| key == "tls_ca");
    url.query_pairs_mut().clear().extend_pairs(others);
    let options = Opts::from_url(url.as_str()).ok()?;
    if own.is_empty() {
        return Some(options);
    }
    let authorities = own.into_iter().map(|(_, path)| PathBuf::from(path).into()).collect();
    let tls = SslOpts::default().with_disable_built_in_roots(true).with_root_certs(authorities);
    Some(OptsBuilder::from_opts(options).ssl_opts(tls).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_pin() {
        for (path, shard, replica) in [
            ("shop", None, false),
            ("shop:17", Some(17), false),
            ("shop:17@primary", Some(17), false),
            ("shop:0@replica", Some(0), true),
        ] {
            let address = Address::parse(&format!("mysql://app:app@127.0.0.1:3307/{path}")).unwrap();
            assert_eq!((address.database.as_str(), address.pinned_shard, address.replica), ("shop", shard, replica));
        }
    }

    #[test]
    fn refuses_a_bad_url_without_repeating_it() {
        for url in [
            "hunter2",
            "postgres://app:hunter2@127.0.0.1/shop",
            "mysql://app:hunter2@127.0.0.1",
            "mysql://app:hunter2@127.0.0.1/:3",
            "mysql://app:hunter2@127.0.0.1/shop:",
            "mysql://app:hunter2@127.0.0.1/shop:-1",
            "mysql://app:hunter2@127.0.0.1/shop:1@other",
            "mysql://app:12/hunter2@127.0.0.1/shop",
            "mysql://app:12/x:hunter2@127.0.0.1/shop",
            "mysql://app:12?hunter2@127.0.0.1/shop",
        ] {
            let error = Address::parse(url).err().expect(url);
            assert!(matches!(error, Error::Url(_)) && !error.to_string().contains("hunter2"), "{url}: {error}");
        }
    }
}
