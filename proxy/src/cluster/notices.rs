//! Reads the tables again as soon as another proxy says that it has changed one.

use std::sync::Arc;

use futures_util::future::select_all;

use super::{CHECK_INTERVAL, Cluster};

impl Cluster {
    pub async fn follow_other_proxies(self: Arc<Self>) {
        loop {
            let groups = self.snapshot().groups.clone();
            let notices: Vec<_> = groups.iter().map(|group| Box::pin(group.new_tables.notified())).collect();
            let notice = async {
                if notices.is_empty() { std::future::pending().await } else { drop(select_all(notices).await) }
            };
            // The groups may change meanwhile. What keeps a refresh from working is logged by the regular one.
            if tokio::time::timeout(CHECK_INTERVAL, notice).await.is_ok() {
                let _ = self.refresh().await;
            }
        }
    }
}
