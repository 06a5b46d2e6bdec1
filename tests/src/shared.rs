use futures_util::future::LocalBoxFuture;
use tokio::sync::{OnceCell, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// A fixture that the tests of one binary share. The first to ask starts it.
///
/// Every test has its own runtime, so the fixture must not hold connections.
///
/// ```no_run
/// # use rhumb_tests::{Cluster, Shared};
/// static CLUSTER: Shared<Cluster> = Shared::new(|| Box::pin(Cluster::builder(r#"t = { key = "id" }"#).start()));
///
/// # async fn test() {
/// let cluster = CLUSTER.get().await;
/// let client = cluster.client().await;
/// # }
/// ```
pub struct Shared<T> {
    start: fn() -> LocalBoxFuture<'static, T>,
    fixture: OnceCell<RwLock<T>>,
}

impl<T> Shared<T> {
    pub const fn new(start: fn() -> LocalBoxFuture<'static, T>) -> Self {
        Self { start, fixture: OnceCell::const_new() }
    }

    /// For a test that can run beside others. Keep the guard until the test ends.
    pub async fn get(&self) -> RwLockReadGuard<'_, T> {
        self.started().await.read().await
    }

    /// For a test that disturbs others, as by killing a server. It must mend what it breaks.
    pub async fn exclusive(&self) -> RwLockWriteGuard<'_, T> {
        self.started().await.write().await
    }

    async fn started(&self) -> &RwLock<T> {
        self.fixture.get_or_init(|| async { RwLock::new((self.start)().await) }).await
    }
}
