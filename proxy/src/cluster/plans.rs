//! The plan cache. It belongs to a snapshot, so a change of rules or tables starts it afresh.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use dashmap::DashMap;
use foldhash::fast::RandomState;
use rhumb_planner::{Plan, Statement};

use crate::usage::Shape;

/// In bytes of fingerprints, which plans are about proportional to.
const CAPACITY: usize = 4 << 20;
const LONGEST_FINGERPRINT: usize = 64 << 10;
/// What an entry costs besides its fingerprint.
const OVERHEAD: usize = 128;
/// Plans for one fingerprint, which differ in literals such as the 2 of `ORDER BY 2`.
const MOST_VARIANTS: usize = 8;

/// A plan, with what its executions are counted as.
pub struct Planned {
    plan: Plan,
    pub shape: Arc<Shape>,
}

impl Planned {
    /// `current` names the session's database.
    pub fn new(plan: Plan, statement: &Statement, current: &str) -> Arc<Self> {
        let shape = Shape::new(plan.action.catalog().map_or(current, |catalog| &catalog.name), &statement.outline());
        let tables = plan.action.bare().tables();
        let is_of_jobs = !tables.is_empty() && tables.iter().all(|used| rhumb_rules::is_job_table(&used.table));
        Arc::new(Self { plan, shape: Arc::new(Shape { is_of_jobs, ..shape }) })
    }
}

impl std::ops::Deref for Planned {
    type Target = Plan;

    #[inline]
    fn deref(&self) -> &Plan {
        &self.plan
    }
}

#[derive(Default)]
pub struct PlanCache {
    plans: DashMap<Box<[u8]>, Vec<Arc<Planned>>, RandomState>,
    size: AtomicUsize,
}

impl PlanCache {
    #[inline]
    pub fn get(&self, fingerprint: &[u8], statement: &Statement) -> Option<Arc<Planned>> {
        self.plans.get(fingerprint)?.iter().find(|plan| plan.fits(statement)).cloned()
    }

    pub fn insert(&self, fingerprint: &[u8], plan: Arc<Planned>) {
        if fingerprint.len() > LONGEST_FINGERPRINT {
            return;
        }
        // Starting over spares the hot path all bookkeeping, and the plans in use are back within moments.
        if self.size.fetch_add(fingerprint.len() + OVERHEAD, Relaxed) > CAPACITY {
            self.size.store(0, Relaxed);
            self.plans.clear();
        }
        let mut variants = self.plans.entry(fingerprint.into()).or_default();
        variants.truncate(MOST_VARIANTS - 1);
        variants.insert(0, plan);
    }
}
