//! Just enough of a browser to use the console's API, and to get it wrong.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rhumb_tests::{Authority, Cluster};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use crate::site::password_of;

pub const OWN_PAGE: &str = "X-Rhumb-Console: 1\r\nContent-Type: application/json\r\n";

#[derive(Clone)]
pub struct Web {
    port: u16,
    pub cookie: String,
    tls: Option<Arc<ClientConfig>>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        serde_json::from_str(&self.body).unwrap()
    }
}

impl Web {
    pub fn of(cluster: &Cluster) -> Self {
        Self::at(cluster.admin_port())
    }

    pub fn at(port: u16) -> Self {
        Self { port, cookie: String::new(), tls: None }
    }

    pub fn logged_in(cluster: &Cluster, user: &str) -> Self {
        let mut web = Self::of(cluster);
        web.log_in(user, password_of(user)).json();
        web
    }

    pub fn trusting(self, authority: &Authority) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(authority.path()).unwrap()).unwrap();
        #[allow(deprecated, reason = "rustls has only one provider here")]
        let config = ClientConfig::builder().with_root_certificates(roots);
        Self { tls: Some(Arc::new(config.with_no_client_auth())), ..self }
    }

    pub fn log_in(&mut self, user: &str, password: &str) -> Reply {
        let reply = self.post("/api/login", json!({ "user": user, "password": password }));
        let cookie = reply.head.lines().find_map(|line| line.strip_prefix("set-cookie: ")?.split(';').next());
        self.cookie = cookie.unwrap_or_default().to_owned();
        reply
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "", "")
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, OWN_PAGE, &body.to_string())
    }

    pub fn send(&self, method: &str, path: &str, headers: &str, body: &str) -> Reply {
        let (Self { port, cookie, .. }, length) = (self, body.len());
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\nCookie: a=b; {cookie}\r\nContent-Length: {length}\r\n{headers}\r\n{body}"
        );
        let stream = TcpStream::connect(("127.0.0.1", *port)).unwrap();
        let text = match &self.tls {
            Some(config) => {
                let session = ClientConnection::new(config.clone(), "127.0.0.1".try_into().unwrap()).unwrap();
                exchange(StreamOwned::new(session, stream), &request)
            }
            None => exchange(stream, &request),
        };
        let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(|| panic!("no reply to {path}: {text}"));
        Reply { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.to_owned() }
    }
}

fn exchange(mut stream: impl Read + Write, request: &str) -> String {
    let mut reply = Vec::new();
    stream.write_all(request.as_bytes()).unwrap();
    // A refusal that leaves the request unread may end in a reset.
    let _ = stream.read_to_end(&mut reply);
    String::from_utf8(reply).unwrap()
}
