//! What an admin sees of a proxy, and does to it: metrics, admin SQL, logs and the console.

#[path = "console/admin_sql.rs"]
mod admin_sql;
#[path = "console/api.rs"]
mod api;
#[path = "console/browser.rs"]
mod browser;
#[path = "console/counters.rs"]
mod counters;
#[path = "proxy/fixture.rs"]
#[allow(dead_code, reason = "only its helpers are used")]
mod fixture;
#[path = "console/jobs.rs"]
mod jobs;
#[path = "console/logs.rs"]
mod logs;
#[path = "console/prometheus.rs"]
mod prometheus;
#[path = "console/site.rs"]
mod site;
#[path = "console/web.rs"]
mod web;
