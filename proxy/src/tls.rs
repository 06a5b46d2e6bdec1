//! From the PEM files that the rules name to the settings of TLS connections.

use std::path::Path;
use std::sync::Arc;

use miette::{Result, bail, miette};
use mysql_async::{ClientIdentity, SslOpts};
use parking_lot::Mutex;
use rhumb_rules::{Certificate, Rules, ServerTls};
use rustls::client::{Resumption, UnbufferedClientConnection};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::{NoServerSessionStorage, UnbufferedServerConnection};
use rustls::{ClientConfig, ConfigBuilder, ConfigSide, RootCertStore, ServerConfig, WantsVerifier, WantsVersions};

use crate::socket::Side;

/// The certificate that clients are shown, which follows its files.
#[derive(Default)]
pub struct Acceptor(Mutex<Option<(Files, Arc<ServerConfig>)>>);

/// The content of a chain's file and of its key's.
type Files = [Vec<u8>; 2];

/// What one greeting offers.
pub struct Offer(Arc<ServerConfig>);

impl Acceptor {
    /// After a fault, such as a new chain whose key has not been written yet, the old certificate stays.
    pub fn follow(&self, certificate: Option<&Certificate>) -> Result<()> {
        let Some(certificate) = certificate else {
            *self.0.lock() = None;
            return Ok(());
        };
        let files = read_both(certificate)?;
        if self.0.lock().as_ref().is_some_and(|(known, _)| *known == files) {
            return Ok(());
        }
        let (chain, key) = identity(certificate, &files)?;
        let config = versions(ServerConfig::builder_with_provider(provider()))?
            .with_no_client_auth()
            .with_single_cert(chain, key);
        let mut config = config.map_err(|cause| unusable(certificate, cause))?;
        // MySQL's drivers hardly ever resume a session, so tickets would only slow each login.
        (config.send_tls13_tickets, config.session_storage) = (0, Arc::new(NoServerSessionStorage {}));
        if self.0.lock().replace((files, Arc::new(config))).is_some() {
            tracing::info!("the new certificate in {} is in force", certificate.chain.display());
        }
        Ok(())
    }

    pub fn offer(&self) -> Option<Offer> {
        self.0.lock().as_ref().map(|(_, config)| Offer(config.clone()))
    }
}

impl Offer {
    pub fn for_streams(self) -> tokio_rustls::TlsAcceptor {
        self.0.into()
    }

    pub fn accept(self) -> Result<Side, rustls::Error> {
        UnbufferedServerConnection::new(self.0).map(Side::Server)
    }
}

/// Our side of a connection to `host`. The files are read each time, which is seldom, and so are never out of date.
pub fn towards(host: &str, tls: &ServerTls) -> Result<Side> {
    let (path, mut authorities) = (&tls.authorities, RootCertStore::empty());
    for authority in certificates(path, &read(path)?)? {
        authorities.add(authority).map_err(|cause| miette!("{} has a bad certificate: {cause}", path.display()))?;
    }
    let builder = versions(ClientConfig::builder_with_provider(provider()))?.with_root_certificates(authorities);
    let mut config = match &tls.certificate {
        Some(certificate) => {
            let (chain, key) = identity(certificate, &read_both(certificate)?)?;
            builder.with_client_auth_cert(chain, key).map_err(|cause| unusable(certificate, cause))?
        }
        None => builder.with_no_client_auth(),
    };
    config.resumption = Resumption::disabled();
    let name = tls.name.as_deref().unwrap_or(host);
    let name =
        ServerName::try_from(name.to_owned()).map_err(|_| miette!("no certificate can name {name}; mend tls_name"))?;
    UnbufferedClientConnection::new(Arc::new(config), name).map(Side::Client).map_err(|cause| miette!("TLS: {cause}"))
}

/// The same for the control plane's driver.
pub fn driver_options(tls: &ServerTls) -> SslOpts {
    let identity = |Certificate { chain, key }| ClientIdentity::new(chain.into(), key.into());
    SslOpts::default()
        .with_disable_built_in_roots(true)
        .with_root_certs(vec![tls.authorities.clone().into()])
        .with_client_identity(tls.certificate.clone().map(identity))
        .with_danger_tls_hostname_override(tls.name.clone())
}

/// Whether all files that the rules name can be used.
pub fn check(rules: &Rules) -> Result<()> {
    Acceptor::default().follow(rules.proxy.certificate.as_ref())?;
    let mut secured =
        rules.groups.values().filter_map(|group| Some((&group.primary.host, group.primary.tls.as_ref()?)));
    secured.try_for_each(|(host, tls)| towards(host, tls).map(drop))
}

pub fn names_same_files(one: &Rules, other: &Rules) -> bool {
    let of_groups = |rules: &Rules| rules.groups.values().map(|group| group.primary.tls.clone()).collect::<Vec<_>>();
    one.proxy.certificate == other.proxy.certificate && of_groups(one) == of_groups(other)
}

#[allow(deprecated, reason = "the other provider adds post-quantum key exchange, and minutes to each build")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

/// TLS 1.2 and 1.3.
fn versions<S: ConfigSide>(builder: ConfigBuilder<S, WantsVersions>) -> Result<ConfigBuilder<S, WantsVerifier>> {
    builder.with_safe_default_protocol_versions().map_err(|cause| miette!("TLS: {cause}"))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let text = std::fs::read(path).map_err(|cause| miette!("cannot read {}: {cause}", path.display()))?;
    Ok(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).to_vec())
}

fn read_both(certificate: &Certificate) -> Result<Files> {
    Ok([read(&certificate.chain)?, read(&certificate.key)?])
}

fn certificates(path: &Path, text: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(text).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => bail!("{} is not a file of whole certificates in PEM form", path.display()),
    }
}

fn identity(
    paths: &Certificate,
    [chain, key]: &Files,
) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
    // The parser's own error may quote the key.
    let lacks_key = |_| miette!("{} has no private key in PEM form without a passphrase", paths.key.display());
    Ok((certificates(&paths.chain, chain)?, PrivateKeyDer::from_pem_slice(key).map_err(lacks_key)?))
}

fn unusable(Certificate { chain, key }: &Certificate, cause: rustls::Error) -> miette::Report {
    let mend = "the key must be that of the first certificate, which must be X.509 version 3";
    miette!("cannot use {} with {}: {cause}; {mend}", chain.display(), key.display())
}
