//! 1,024 shards with 100,000 overrides, beside the same without: loading the rules, and routing by them.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use miette::{IntoDiagnostic, Result, ensure, miette};
use rhumb_planner::{
    Action, Catalog, Column, ColumnType, Context, Dialect, Filled, Flavor, Lexed, Outgoing, Route, SessionValues,
    Target,
};
use rhumb_rules::{Layout, Rules};
use rhumb_sandbox::RulesFile;
use rhumb_tests::Cluster;

use crate::process::{Cores, cpu_time};
use crate::query::Form;
use crate::sysbench::Sysbench;
use crate::table::{Table, count, decimal};
use crate::timing::{median, turns};

const SHARDS: u32 = 1024;
const OVERRIDES: u32 = 100_000;
const PLAIN: &str = Cluster::DATABASE;
const OVERRIDDEN: &str = "overridden";
const LOAD_SECONDS: u32 = 2;

pub async fn run(settings: &crate::Settings) -> Result<()> {
    let cluster = crate::cluster("").proxy_option("threads = 1").without_apply().start().await;
    let head = cluster.rules_text().split("[databases.").next().unwrap_or_default().to_owned();
    let databases = [(PLAIN, 0), (OVERRIDDEN, OVERRIDES)].map(|(name, overrides)| database(name, overrides));
    let headings = ["Measure", "Plain", "With overrides", "Ratio"];
    let mut table = Table::new(format!("{} shards, {} overrides", count(SHARDS), count(OVERRIDES)), &headings);

    let texts = databases
        .each_ref()
        .map(|database| format!("groups.a.primary = 'mysql://u@a'\ngroups.b.primary = 'mysql://u@b'\n{database}"));
    let parse = |side: usize| Rules::parse("rules.toml", &texts[side]);
    compare(&mut table, "Load the file, ms", settings, async |side| milliseconds(|| Ok(parse(side)?))).await?;
    let stored = [parse(0)?, parse(1)?].map(|rules| serde_json::to_string(&rules.layout).unwrap_or_default());
    let read = |side: usize| serde_json::from_str::<Layout>(&stored[side]).into_diagnostic();
    compare(&mut table, "Load the stored record, ms", settings, async |side| milliseconds(|| read(side))).await?;

    eprintln!("overrides: creating the shards");
    cluster.write_rules(&(head.replace("[\"shop\"]", &format!("['{PLAIN}', '{OVERRIDDEN}']")) + &databases.concat()));
    cluster.rhumb(&["apply", cluster.rules_path(), "--yes"]).await.succeeded();
    cluster.start_proxy().await;
    let loads = [PLAIN, OVERRIDDEN].map(|database| Sysbench {
        port: cluster.port(),
        user: RulesFile::USER,
        password: RulesFile::PASSWORD.into(),
        database,
        rows: OVERRIDES,
    });
    for load in &loads {
        load.prepare().await?;
    }
    let catalogs = [catalog(parse(0)?, PLAIN), catalog(parse(1)?, OVERRIDDEN)];
    let dialect = Dialect::new(Flavor::MySql, 80402);
    let context =
        |side: usize| Context { databases: &catalogs, current: Some(&catalogs[side]), dialect, temporary: None };
    for (label, keys) in [("every key overridden", OVERRIDES), ("1 key in 1,000 overridden", 1000 * OVERRIDES)] {
        let statements: Vec<_> =
            (0..OVERRIDES).map(|_| format!("SELECT c FROM sbtest1 WHERE id={}", fastrand::u32(1..=keys))).collect();
        let label = format!("Lex, route and rewrite, {label}, ns");
        compare(&mut table, &label, settings, async |side| route_each(&statements, &context(side))).await?;
    }
    let (cores, pid) = (Cores::one()?, cluster.proxy_pid());
    for pid in cluster.sandbox().servers().map(|server| server.pid()).chain([pid]) {
        cores.confine(pid).await?;
    }
    compare(&mut table, "Proxy CPU a point select, every key overridden, µs", settings, async |side| {
        let before = cpu_time(pid)?;
        let report = loads[side].run(Form::Text, LOAD_SECONDS, &cores).await?;
        Ok((cpu_time(pid)? - before).as_micros() as f64 / report.queries)
    })
    .await?;
    table.print();
    Ok(())
}

/// Keys 1 to `overrides` are each moved off the shard that modulo gives them.
fn database(name: &str, overrides: u32) -> String {
    let mut lists = vec![Vec::new(); SHARDS as usize];
    (1..=overrides).for_each(|key| lists[((key + 1) % SHARDS) as usize].push(key));
    let lines: String =
        (0..).zip(lists).map(|(shard, keys): (u32, _)| format!("overrides.{shard} = {keys:?}\n")).collect();
    let (half, last) = (SHARDS / 2, SHARDS - 1);
    format!(
        "[databases.{name}]\nshards = {SHARDS}\nschema = '{name}_{{shard}}'\nplacement = {{ a = '0-{}', b = '{half}-{last}' }}\n\
         [databases.{name}.tables.sbtest1]\nkey = 'id'\n{}",
        half - 1,
        if overrides > 0 { &lines } else { "" }
    )
}

fn catalog(rules: Rules, name: &str) -> Arc<Catalog> {
    let column = |(name, declared): (&str, _)| Column {
        name: name.into(),
        kind: ColumnType::parse(declared),
        collation: None,
        is_nullable: false,
        is_invisible: false,
        is_in_primary_key: name == "id",
        is_indexed: name == "id",
        filled: Filled::Never,
        computed_default: None,
    };
    let table =
        rhumb_planner::Table { columns: [("id", "int"), ("c", "char(120)")].map(column).into(), ..Default::default() };
    Arc::new(Catalog {
        name: name.into(),
        rules: rules.layout.databases[name].clone(),
        tables: [("sbtest1".to_owned(), table)].into(),
        strays: Default::default(),
        functions: Default::default(),
        options: Default::default(),
        folds_case: false,
        charset: "utf8mb4".into(),
        dictionary: Default::default(),
    })
}

/// `measure` takes 0 for the plain case, and 1 for the other.
async fn compare(
    table: &mut Table,
    label: &str,
    settings: &crate::Settings,
    measure: impl AsyncFn(usize) -> Result<f64>,
) -> Result<()> {
    eprintln!("overrides: {label}");
    let mut pairs = Vec::new();
    for _ in turns(settings.rounds) {
        pairs.push([measure(0).await?, measure(1).await?]);
    }
    let [plain, overridden] = [0, 1].map(|side| decimal(median(pairs.iter().map(|pair| pair[side]))));
    table.add([
        &label,
        &plain,
        &overridden,
        &decimal(median(pairs.iter().map(|[plain, overridden]| overridden / plain))),
    ]);
    Ok(())
}

fn milliseconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    black_box(work()?);
    Ok(start.elapsed().as_secs_f64() * 1000.0)
}

/// What the planner does for a statement whose plan is cached, in nanoseconds each.
fn route_each(statements: &[String], context: &Context) -> Result<f64> {
    let (mut lexed, mut outgoing, session) = (Lexed::default(), Outgoing::default(), SessionValues::default());
    let (first, refused) = (statements[0].as_bytes(), |error| miette!("{error}"));
    lexed.read(first, context.dialect, &[]).map_err(refused)?;
    let action = rhumb_planner::plan(&lexed.statement(first, &[]), context).map_err(refused)?.action;
    let (Action::Data(plan), Some(catalog)) = (&action, action.catalog()) else {
        return Err(miette!("no table is read"));
    };
    let total = milliseconds(|| {
        for sql in statements.iter().map(String::as_bytes) {
            lexed.read(sql, context.dialect, &[]).map_err(refused)?;
            let statement = lexed.statement(sql, &[]);
            let Route::Shard(part) = plan.route(&statement, None).map_err(refused)? else {
                return Err(miette!("no one shard"));
            };
            outgoing.sql.clear();
            plan.relay.render(&statement, &Target::new(Some(catalog), part, &session), &mut outgoing);
            ensure!(!black_box(&outgoing).sql.is_empty(), "nothing is sent");
        }
        Ok(())
    })?;
    Ok(total * 1e6 / statements.len() as f64)
}
