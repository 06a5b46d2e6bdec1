//! What `apply` would do, as a printable value.

use std::fmt;

use rhumb_rules::{Layout, Rules};
use serde::Serialize;

use super::survey::{GroupState, Survey};
use super::{EmptyCopies, Finding, Findings, SCRATCH_SCHEMA, edits, record};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Plan {
    /// The version that every group records once the plan is carried out.
    pub version: u64,
    /// How the rules differ from the newest recorded layout, in words.
    pub edits: Vec<String>,
    /// The groups that have work. Empty if the plan is refused.
    pub groups: Vec<GroupPlan>,
    pub empty_copies: Vec<EmptyCopies>,
    pub refusals: Vec<Finding>,
    /// What is recorded first, one version lower, so that no proxy stores a row where another does not yet look.
    #[serde(skip)]
    pub(super) step: Option<Layout>,
    /// The newest recorded layout.
    #[serde(skip)]
    pub(super) applied: Layout,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct GroupPlan {
    pub group: String,
    /// The primary's `host:port`.
    pub server: String,
    /// Rhumb's own schemas that are missing.
    pub create_own_schemas: Vec<&'static str>,
    /// Rhumb's own tables that are missing.
    pub create_own_tables: Vec<&'static str>,
    /// Shards' schemas that are missing.
    pub create_schemas: Vec<String>,
    /// Schemas that exist and become shards as they are.
    pub adopt_schemas: Vec<String>,
    /// Job tables that are missing, each with its schema.
    pub create_job_tables: Vec<(String, &'static str)>,
    pub write_record: bool,
}

impl Plan {
    pub(super) fn new(
        rules: &Rules,
        survey: &Survey,
        refusals: Vec<Finding>,
        mut empty_copies: Vec<EmptyCopies>,
    ) -> Self {
        let nothing = Layout::default();
        let newest = survey.newest_records().next();
        let (applied, applied_version) = newest.map_or((&nothing, 0), |record| (&record.layout, record.version));
        // Finishing an interrupted apply keeps its version.
        let unchanged = newest.is_some() && survey.newest_records().all(|record| record.layout == rules.layout);
        let step = rules.layout.step_from(applied);
        let version =
            if unchanged { applied_version } else { applied_version.saturating_add(1 + u64::from(step.is_some())) };

        empty_copies.retain(|_| refusals.is_empty());
        let groups = rules.groups.iter().filter(|_| refusals.is_empty()).filter_map(|(name, group)| {
            let plan = GroupPlan::new(name, group.primary.to_string(), survey.groups.get(name)?, rules, version);
            plan.has_work().then_some(plan)
        });
        Self {
            version,
            edits: edits::describe(applied, &rules.layout),
            groups: groups.collect(),
            empty_copies,
            refusals,
            step,
            applied: applied.clone(),
        }
    }

    /// Whether the servers already match the rules.
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty() && self.refusals.is_empty()
    }

    /// Fails with the refusals, if there are any.
    pub fn allowed(&self) -> Result<(), Findings> {
        Findings::forbid("these rules cannot be applied; nothing was changed", &self.refusals)
    }
}

impl GroupPlan {
    fn new(group: &str, server: String, state: &GroupState, rules: &Rules, version: u64) -> Self {
        let (mut create_schemas, mut adopt_schemas) = (Vec::new(), Vec::new());
        for (name, database) in &rules.layout.databases {
            let recorded = state.record.as_ref().and_then(|record| record.layout.databases.get(name));
            for shard in (0..database.shards()).filter(|&shard| database.group(shard) == group) {
                let schema = database.schema(shard);
                if !state.has_schema(schema) {
                    create_schemas.push(schema.to_owned());
                } else if !recorded.is_some_and(|was| was.group(shard) == group && was.schema(shard) == schema) {
                    adopt_schemas.push(schema.to_owned());
                }
            }
        }
        Self {
            group: group.to_owned(),
            server,
            create_own_schemas: [record::SCHEMA, SCRATCH_SCHEMA].into_iter().filter(|s| !state.has_schema(s)).collect(),
            create_own_tables: state.missing_own_tables.clone(),
            create_schemas,
            adopt_schemas,
            create_job_tables: state.missing_job_tables(&rules.layout, group),
            write_record: state.record.as_ref().is_none_or(|record| record.version != version),
        }
    }

    fn has_work(&self) -> bool {
        self.write_record
            || !self.create_schemas.is_empty()
            || !self.create_own_schemas.is_empty()
            || !self.create_own_tables.is_empty()
            || !self.create_job_tables.is_empty()
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return writeln!(formatter, "Nothing to do: the servers hold layout version {}.", self.version);
        }
        for edit in &self.edits {
            writeln!(formatter, "{edit}")?;
        }
        for EmptyCopies { database, table, shards, .. } in &self.empty_copies {
            writeln!(formatter, "{database}.{table}: create an empty copy on {}", shards.in_words())?;
        }
        if self.step.is_some() && self.refusals.is_empty() {
            writeln!(formatter, "Keys that had no shard are stored once every running proxy has the new rules.")?;
        }
        for group in &self.groups {
            writeln!(formatter, "group {} ({}):", group.group, group.server)?;
            for (verb, schemas) in [("create", &group.create_schemas), ("adopt", &group.adopt_schemas)] {
                match schemas.as_slice() {
                    [] => {}
                    [only] => writeln!(formatter, "  {verb} the schema {only}")?,
                    [first, .., last] => writeln!(formatter, "  {verb} {} schemas, {first} to {last}", schemas.len())?,
                }
            }
            if !group.create_own_schemas.is_empty() {
                writeln!(formatter, "  create Rhumb's own {}", group.create_own_schemas.join(" and "))?;
            }
            if !group.create_own_tables.is_empty() {
                writeln!(formatter, "  create in {}: {}", record::SCHEMA, group.create_own_tables.join(", "))?;
            }
            if !group.create_job_tables.is_empty() {
                writeln!(formatter, "  create in the shards: job tables ({})", group.create_job_tables.len())?;
            }
            if group.write_record {
                writeln!(formatter, "  record layout version {}", self.version)?;
            }
        }
        Ok(())
    }
}
