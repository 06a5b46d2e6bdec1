//! Making the servers match the rules. Nothing is ever dropped.

use std::time::Duration;

use futures_util::future::join_all;
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_rules::{Layout, Rules};

use super::guard::{self, Verdict};
use super::primaries::{Primaries, Primary};
use super::record::{self, Record};
use super::{
    ControlError, Finding, Findings, GroupPlan, Plan, contents, followers, job_tables, own_tables, rows, sequences,
};

const STEP_PATIENCE: Duration = Duration::from_secs(30);
const LAST_PATIENCE: Duration = Duration::from_secs(5);
const NOT_READY: &str = "not every group is ready; nothing was changed";
const INTERRUPTED: &str = "the layout is applied only in part; running apply again finishes it";

/// What [`apply`] would do now, or why it would refuse. Changes nothing.
pub async fn plan(rules: &Rules) -> miette::Result<Plan> {
    let mut findings = Vec::new();
    let mut primaries = Primaries::open(rules, &mut findings).await;
    let plan = survey_and_plan(rules, &mut primaries, findings).await;
    primaries.close().await;
    plan
}

/// Creates the missing schemas and records the layout on every group. Returns what it did.
pub async fn apply(rules: &Rules) -> miette::Result<Plan> {
    open_and_apply(rules, None).await
}

/// As [`apply`], but only if the work is still what `approved` showed.
pub async fn apply_approved(rules: &Rules, approved: &Plan) -> miette::Result<Plan> {
    open_and_apply(rules, Some(approved)).await
}

async fn open_and_apply(rules: &Rules, approved: Option<&Plan>) -> miette::Result<Plan> {
    let mut findings = Vec::new();
    let mut primaries = Primaries::open(rules, &mut findings).await;
    let outcome = async {
        Findings::forbid(NOT_READY, &findings)?;
        // One by one and in the groups' order, so that two applies cannot each hold what the other awaits.
        for primary in &mut primaries.0 {
            primary.lock().await.map_err(|error| primary.failure(error))?;
        }
        let plan = survey_and_plan(rules, &mut primaries, findings).await?;
        plan.allowed()?;
        if !plan.is_empty() && approved.is_some_and(|approved| *approved != plan) {
            miette::bail!(help = "Run apply again.", "the servers changed after the plan was shown; nothing was done");
        }
        carry_out(&plan, rules, &mut primaries).await?;
        Ok(plan)
    }
    .await;
    primaries.close().await;
    outcome
}

async fn survey_and_plan(rules: &Rules, primaries: &mut Primaries, mut findings: Vec<Finding>) -> miette::Result<Plan> {
    let survey = primaries.survey(&mut findings).await;
    Findings::forbid(NOT_READY, &findings)?;
    let Verdict { mut refusals, doubts, empty_copies } = guard::judge(&rules.layout, &survey);
    if refusals.is_empty() {
        refusals = rows::refusals(&doubts, primaries).await;
        if let Some(applied) = survey.newest_records().next() {
            refusals.extend(contents::broken_keys(&applied.layout, rules, &mut primaries.0).await);
        }
    }
    Ok(Plan::new(rules, &survey, refusals, empty_copies))
}

/// Records come last, so a record on any group promises that every group has its schemas.
async fn carry_out(plan: &Plan, rules: &Rules, primaries: &mut Primaries) -> Result<(), Findings> {
    let mut work = work_of(plan, primaries);
    let created = join_all(work.iter_mut().map(|(steps, primary)| create_schemas(&mut primary.conn, steps))).await;
    let failures: Vec<_> =
        work.iter().zip(created).filter_map(|((_, primary), result)| Some(primary.failure(result.err()?))).collect();
    Findings::forbid(INTERRUPTED, &failures)?;

    for copies in &plan.empty_copies {
        Findings::forbid(INTERRUPTED, copies.create(&rules.layout, primaries).await.err().as_slice())?;
    }
    if !plan.is_empty() {
        Findings::forbid(
            INTERRUPTED,
            sequences::carry(&plan.applied, &rules.layout, primaries).await.err().as_slice(),
        )?;
    }
    if let Some(step) = &plan.step {
        write_records(plan, plan.version - 1, step, primaries).await?;
        Findings::forbid(
            INTERRUPTED,
            followers::await_all(primaries, plan.version - 1, STEP_PATIENCE).await.err().as_slice(),
        )?;
    }
    write_records(plan, plan.version, &rules.layout, primaries).await?;
    // So that what is run next finds the edit in force. A proxy that is late only refuses what it does not know yet.
    if !plan.is_empty() {
        let _ = followers::await_all(primaries, plan.version, LAST_PATIENCE).await;
    }
    Ok(())
}

async fn write_records(plan: &Plan, version: u64, layout: &Layout, primaries: &mut Primaries) -> Result<(), Findings> {
    for (steps, primary) in work_of(plan, primaries).into_iter().filter(|(steps, _)| steps.write_record) {
        let record = Record { group: steps.group.clone(), version, layout: layout.clone() };
        if let Err(error) = record::write(&mut primary.conn, &record).await {
            return Findings::forbid(INTERRUPTED, &[primary.failure(error)]);
        }
    }
    Ok(())
}

fn work_of<'a>(plan: &'a Plan, primaries: &'a mut Primaries) -> Vec<(&'a GroupPlan, &'a mut Primary)> {
    let steps_of = |primary: &Primary| plan.groups.iter().find(|steps| steps.group == primary.group);
    primaries.0.iter_mut().filter_map(|primary| Some((steps_of(primary)?, primary))).collect()
}

async fn create_schemas(conn: &mut Conn, steps: &GroupPlan) -> Result<(), ControlError> {
    // By default, a statement waits for a backup's lock for a day or more.
    conn.query_drop("SET SESSION lock_wait_timeout = 60").await?;
    for schema in &steps.create_own_schemas {
        create_schema(conn, schema).await?;
    }
    record::create_table(conn).await?;
    own_tables::create(conn, &steps.create_own_tables).await?;
    for schema in &steps.create_schemas {
        create_schema(conn, schema).await?;
    }
    job_tables::create(conn, &steps.create_job_tables).await
}

/// The rules allow no backtick in a schema's name.
async fn create_schema(conn: &mut Conn, schema: &str) -> Result<(), ControlError> {
    Ok(conn.query_drop(format!("CREATE DATABASE IF NOT EXISTS `{schema}`")).await?)
}
