//! Certificates for tests and benchmarks, made when they run.

use std::fs;

use mysql_async::SslOpts;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// Its files last as long as it does.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

/// The paths of a certificate and its key.
pub struct Issued {
    pub chain: String,
    pub key: String,
}

impl Authority {
    pub fn named(name: &str) -> Self {
        let mut own = CertificateParams::default();
        own.distinguished_name.push(DnType::CommonName, name);
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(own, KeyPair::generate().expect("a key")).expect("a certificate");
        let authority = Self { issuer, folder: TempDir::new().expect("a temporary folder") };
        authority.write("ca.pem", &authority.issuer.pem());
        authority
    }

    /// Of its own certificate.
    pub fn path(&self) -> String {
        self.folder.path().join("ca.pem").display().to_string()
    }

    /// `host` is a name or an IP address.
    pub fn issue(&self, host: &str) -> Issued {
        let (wanted, key) = (CertificateParams::new([host.to_owned()]), KeyPair::generate().expect("a key"));
        let chain = wanted.and_then(|wanted| wanted.signed_by(&key, &self.issuer)).expect("a certificate");
        let stem = fastrand::u64(..);
        let chain = self.write(&format!("{stem}.pem"), &chain.pem());
        Issued { chain, key: self.write(&format!("{stem}.key"), &key.serialize_pem()) }
    }

    /// For a client that trusts no other.
    pub fn trusted(&self) -> SslOpts {
        let own = self.folder.path().join("ca.pem");
        SslOpts::default().with_disable_built_in_roots(true).with_root_certs(vec![own.into()])
    }

    fn write(&self, name: &str, text: &str) -> String {
        let path = self.folder.path().join(name);
        fs::write(&path, text).expect("a writable folder");
        path.display().to_string()
    }
}

impl Issued {
    /// As lines of a rules file.
    pub fn keys(&self) -> String {
        format!("tls_cert = {:?}\ntls_key = {:?}\n", self.chain, self.key)
    }
}
