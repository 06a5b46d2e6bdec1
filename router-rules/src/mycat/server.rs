//! `server.xml`: the proxy's address, and its users.

use super::database::Database;
use super::element::Element;
use super::text;
use crate::fault::{Problem, quoted};

pub fn proxy(root: Element, system: Option<Element>, has_replicas: bool) -> String {
    let property = |name| system?.property(name);
    let (mut address, port) = (property("bindIp").unwrap_or("0.0.0.0"), property("serverPort").unwrap_or("8066"));
    for firewall in root.children("firewall") {
        firewall.leave_out(
            "the firewall",
            "Rhumb has none, so it listens on this machine only",
            "Put one in front of it, then change `listen`",
        );
        address = "127.0.0.1";
    }
    let listen = if address.contains(':') { format!("[{address}]:{port}") } else { format!("{address}:{port}") };
    let writers = if has_replicas { "outside_writers = true  # for as long as Mycat writes too\n" } else { "" };
    format!("\n[proxy]\nlisten = {}\n{writers}", text::string(&listen))
}

pub fn users(root: Element, databases: &[Database]) -> String {
    let section = |user: Element| {
        let name = user.get("name").unwrap_or_default();
        let is_checked = |privileges: Element| {
            privileges.pass_over();
            privileges.is("check", "true")
        };
        if user.children("privileges").any(is_checked) {
            user.leave_out(
                &format!("the user {}", quoted(name)),
                "its rights are narrowed, which is not carried over",
                "Add it by hand",
            );
            return None;
        }
        let mut password = user.property("password").unwrap_or_default().to_owned();
        if user.property("usingDecrypt") == Some("1") || password.contains("${") {
            password = password_variable(user, name);
        }
        let listed: Vec<_> = user.property("schemas").unwrap_or_default().split(',').map(str::trim).collect();
        let own =
            databases.iter().filter(|database| listed.iter().any(|name| name.eq_ignore_ascii_case(&database.name)));
        let own = text::list(own.map(|database| text::string(&database.name)));
        let is_read_only = user.property("readOnly").is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        let right = if is_read_only { "read_only = true\n" } else { "" };
        Some(format!(
            "\n[users.{}]\npassword = {}\ndatabases = {own}\n{right}",
            text::key(name),
            text::string(&password)
        ))
    };
    root.children("user").filter_map(section).collect()
}

/// A reference to the environment, for a password that cannot be written out.
pub fn password_variable(element: Element, owner: &str) -> String {
    let variable = format!("{}_PASSWORD", text::plain(owner).replace('-', "_").to_uppercase());
    element.note(Problem::new(
        format!("the password of {} is not carried over", quoted(owner)),
        format!("Set {variable} in Rhumb's environment"),
    ));
    format!("${{{variable}}}")
}
