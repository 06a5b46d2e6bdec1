//! Admins' logins. They live in this proxy's memory, and are checked against the rules at every request.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::Request;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use lru::LruCache;
use parking_lot::Mutex;
use rhumb_rules::{Password, Right};
use rhumb_wire::{NONCE_LENGTH, Plugin};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Console, Problem, State};
use crate::admin::listener::Peer;
use crate::cluster::Account;
use crate::steering::Actor;

const LIFETIME: Duration = Duration::from_secs(12 * 3600);
const MOST_LOGINS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// A token's hash, so that the time of a look-up tells nothing of any token.
type Key = [u8; 32];

/// With a number that tells this proxy's cookie from others.
pub(super) struct Logins(Mutex<LruCache<Key, Login>>, u32);

#[derive(Clone)]
struct Login {
    name: String,
    /// A new one ends the login.
    password: Password,
    began: Instant,
}

/// Who is asking.
#[derive(Clone)]
pub(super) struct Admin {
    pub name: String,
    pub account: Arc<Account>,
    address: IpAddr,
    key: Key,
}

#[derive(Deserialize)]
pub(super) struct Credentials {
    user: String,
    password: String,
}

impl Default for Logins {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MOST_LOGINS)), fastrand::u32(..))
    }
}

impl Admin {
    pub fn actor(&self) -> Actor<'_> {
        Actor { name: &self.name, user: &self.account.user, address: self.address, through: "console" }
    }
}

impl Console {
    /// Browsers share a host's cookies among its ports, and each port may be a tunnel to another proxy.
    fn cookie_name(&self) -> String {
        format!("rhumb_{:08x}", self.logins.1)
    }

    fn cookie(&self, token: &str, lifetime: Duration, peer: Peer) -> String {
        let (name, secure) = (self.cookie_name(), if peer.is_encrypted { "; Secure" } else { "" });
        format!("{name}={token}; Max-Age={}; HttpOnly; SameSite=Strict{secure}", lifetime.as_secs())
    }

    fn admin_account(&self, name: &str, peer: Peer) -> Option<Arc<Account>> {
        let account = self.shared.cluster.snapshot().accounts.get(name)?.clone();
        let user = &account.user;
        (user.is_admin && user.hosts.allow(peer.address) && (peer.is_encrypted || !user.requires_tls))
            .then_some(account)
    }

    fn recognise(&self, headers: &HeaderMap, peer: Peer) -> Option<Admin> {
        let own = self.cookie_name() + "=";
        let cookies = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        let mut tokens = cookies.filter_map(|cookie| cookie.trim_ascii().strip_prefix(own.as_bytes()));
        tokens.find_map(|token| {
            let key = Sha256::digest(token).into();
            let Login { name, password, began } = self.logins.0.lock().get(&key)?.clone();
            let account = self.admin_account(&name, peer)?;
            let is_valid = account.user.password == password && began.elapsed() < LIFETIME;
            is_valid.then_some(Admin { name, account, address: peer.address, key })
        })
    }
}

pub(super) async fn require(
    console: State,
    Extension(peer): Extension<Peer>,
    mut request: Request,
    next: Next,
) -> Response {
    let Some(admin) = console.recognise(request.headers(), peer) else {
        return Problem(StatusCode::UNAUTHORIZED, "log in first".to_owned()).into_response();
    };
    request.extensions_mut().insert(admin);
    next.run(request).await
}

pub(super) async fn log_in(
    console: State,
    Extension(peer): Extension<Peer>,
    Json(Credentials { user: name, password }): Json<Credentials>,
) -> Result<impl IntoResponse, Problem> {
    // A user who is no admin goes the way of a wrong password, with the same pauses as on the clients' port.
    let account = console.admin_account(&name, peer);
    let verifier = account.as_ref().map_or(Account::NOBODY, |account| account.verifier);
    let (plugin, nonce) = (
        if verifier.suits(Plugin::CachingSha2) { Plugin::CachingSha2 } else { Plugin::NativePassword },
        [b'0'; NONCE_LENGTH],
    );
    let judge = || verifier.accepts(plugin, &plugin.proof(&nonce, password.as_bytes()), &nonce);
    let is_right = console.shared.door.try_password(peer.address, &name, judge).await;
    let is_right = is_right
        .map_err(|error| Problem(StatusCode::TOO_MANY_REQUESTS, String::from_utf8_lossy(&error.message).into()))?;
    let account = account.filter(|_| is_right).ok_or_else(|| {
        Problem(StatusCode::FORBIDDEN, "wrong name or password, or not an admin who may come from here".to_owned())
    })?;
    let mut token = [0; 32];
    getrandom::fill(&mut token).map_err(|error| Problem(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    let token = hex::encode(token);
    let admin = Admin { name: name.clone(), account, address: peer.address, key: Sha256::digest(&token).into() };
    let login = Login { name, password: admin.account.user.password.clone(), began: Instant::now() };
    console.logins.0.lock().put(admin.key, login);
    admin.actor().audit("log in", "", &"done");
    Ok(([(SET_COOKIE, console.cookie(&token, LIFETIME, peer))], describe(console, Extension(admin)).await))
}

pub(super) async fn log_out(
    console: State,
    Extension(peer): Extension<Peer>,
    admin: Extension<Admin>,
) -> impl IntoResponse {
    console.logins.0.lock().pop(&admin.key);
    admin.actor().audit("log out", "", &"done");
    ([(SET_COOKIE, console.cookie("", Duration::ZERO, peer))], Json(json!({})))
}

pub(super) async fn describe(console: State, admin: Extension<Admin>) -> Json<Value> {
    let snapshot = console.shared.cluster.snapshot();
    let databases = snapshot.layout().databases.iter().map(|(name, database)| {
        let tables: Vec<_> =
            database.tables().filter(|(_, rule)| rule.sharding().is_some()).map(|(table, _)| table).collect();
        json!({ "name": name, "tables": tables, "is_own": admin.account.user.databases.contains(name) })
    });
    Json(json!({
        "user": admin.name,
        "may_act": admin.account.user.right != Right::Read,
        "listen": snapshot.rules.proxy.listen,
        "databases": databases.collect::<Vec<_>>(),
    }))
}
