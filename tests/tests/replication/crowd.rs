//! Clients that keep working while a test disturbs the servers.

use std::cell::Cell;

use rhumb_tests::eventually;

pub struct Crowd {
    /// Of each client.
    successes: Vec<Cell<u32>>,
    is_dismissed: Cell<bool>,
}

impl Crowd {
    pub fn of(clients: usize) -> Self {
        Self { successes: vec![Cell::new(0); clients], is_dismissed: Cell::new(false) }
    }

    /// Has each client work until `disturbance` ends. `work` gets the client's number, and must end once
    /// [`Self::goes_on`] is false.
    pub async fn work_through<T>(
        &self,
        work: impl AsyncFn(usize) -> T,
        disturbance: impl Future<Output = ()>,
    ) -> Vec<T> {
        let clients = futures_util::future::join_all((0..self.successes.len()).map(|client| work(client)));
        let disturbance = async {
            self.await_progress().await;
            disturbance.await;
            self.await_progress().await;
            self.is_dismissed.set(true);
        };
        tokio::join!(clients, disturbance).0
    }

    pub fn goes_on(&self) -> bool {
        !self.is_dismissed.get()
    }

    pub fn note_success(&self, client: usize) {
        self.successes[client].set(self.successes[client].get() + 1);
    }

    /// Waits until every client has had a few more successes.
    pub async fn await_progress(&self) {
        let goals: Vec<_> = self.successes.iter().map(|count| count.get() + 5).collect();
        let is_reached = || async { self.successes.iter().zip(&goals).all(|(count, &goal)| count.get() >= goal) };
        eventually("every client to get on", is_reached).await;
    }
}
