//! The `tls_` keys of `[proxy]` and `[groups.NAME]`. Their files are not opened here.

use std::path::PathBuf;

use super::{Node, Section};
use crate::{Certificate, ServerTls};

pub fn certificate(section: &Section) -> Option<Certificate> {
    section.optional("tls_cert").or(section.optional("tls_key"))?;
    let chain = section.required("tls_cert", "tls_cert = \"cert.pem\"").and_then(path);
    let key = section.required("tls_key", "tls_key = \"key.pem\"").and_then(path);
    Some(Certificate { chain: chain?, key: key? })
}

pub fn of_servers(section: &Section) -> Option<ServerTls> {
    ["tls_ca", "tls_name", "tls_cert", "tls_key"].into_iter().find_map(|key| section.optional(key))?;
    let authorities = section.required("tls_ca", "tls_ca = \"ca.pem\"").and_then(path);
    let name = section.optional("tls_name").and_then(|node| node.text("db.example.com"));
    let (name, certificate) = (name.map(|name| name.trim().to_owned()), certificate(section));
    Some(ServerTls { authorities: authorities?, name, certificate })
}

fn path(node: Node) -> Option<PathBuf> {
    match node.text("file.pem")?.trim() {
        // The text is not repeated, since it may be a private key.
        text if text.is_empty() || text.contains("-----BEGIN") => {
            node.refuse(format!("`{}` is not a path", node.name), "Name a PEM file")
        }
        text => Some(node.folder().join(text)),
    }
}
