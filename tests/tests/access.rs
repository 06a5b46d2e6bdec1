//! Who gets in, over what, and how far they reach.

#[path = "access/commands.rs"]
mod commands;
#[allow(dead_code)]
#[path = "proxy/fixture.rs"]
mod fixture;
#[path = "access/limits.rs"]
mod limits;
#[path = "access/logins.rs"]
mod logins;
#[path = "access/privileges.rs"]
mod privileges;
#[allow(dead_code)]
#[path = "proxy/raw_client.rs"]
mod raw_client;
#[path = "access/reach.rs"]
mod reach;
#[path = "access/rights.rs"]
mod rights;
#[path = "access/site.rs"]
mod site;
#[path = "access/stopping.rs"]
mod stopping;
#[path = "access/tls.rs"]
mod tls;
