//! The jobs file.

mod alerts;
mod schedule;

use std::path::Path;
use std::time::Duration;

use rhumb_rules::document::{self, Field, Node, Section, Shape};
use rhumb_rules::{Environment, Problem, RulesError};

use crate::job::{MOST_BATCH_ROWS, check_name, check_parameter_name, sql};
use crate::{Client, Job, Jobs, Parameter, Scan};

/// The newest `format` of jobs file that this program reads.
const FORMAT: u32 = 1;
const URL_EXAMPLE: &str = "mysql://app:app@127.0.0.1:3307/shop";
const TEXTS: Shape = Shape::Either(&Shape::Text, &Shape::List(&Shape::Text));

const FILE: &[Field] = &[
    Field::new("format", Shape::Number, "The format of this file: 1."),
    Field::required("url", Shape::Text, "The proxy and database, as \"mysql://user:password@host:3307/shop\"."),
    Field::required("jobs", Shape::Named(&Shape::Section(JOB)), "The jobs, by name."),
    Field::new("alerts", Shape::Named(&Shape::Section(alerts::ALERT)), "Who hears of trouble, by name."),
];
const JOB: &[Field] = &[
    Field::new("scan", Shape::Section(SCAN), "The rows of a SQL job."),
    Field::new("each", TEXTS, "What a SQL job runs for each row, exactly once."),
    Field::new("command", Shape::Text, "What a shell job runs, in the folder of this file."),
    Field::new("per_shard", Shape::Flag, "Whether the command runs once a shard. By default it runs once."),
    Field::new(
        "params",
        Shape::Named(&Shape::Either(&Shape::Text, &Shape::Number)),
        "Parameters, with their defaults.",
    ),
    Field::new("concurrency", Shape::Number, "The most shards at once in one worker. By default 4."),
    Field::new("total_concurrency", Shape::Number, "The most shards at once in all workers of a run."),
    Field::new("batch_rows", Shape::Number, "The most rows in one transaction. By default 512."),
    Field::new("rate", Shape::Number, "The most rows, or commands, a second over all workers."),
    Field::new("max_lag_ms", Shape::Number, "The replica lag above which it slows down. By default 2000; 0 is off."),
    Field::new("retries", Shape::Number, "How often a row or command that fails is tried again. By default 2."),
    Field::new("backoff_ms", Shape::Number, "The wait before the first retry, which then doubles. By default 500."),
    Field::new("skip_rows", Shape::Number, "How many bad rows each shard may skip and record. By default 0."),
    Field::new("timeout_ms", Shape::Number, "The time limit of a run."),
    Field::new("row_timeout_ms", Shape::Number, "The time limit of one row. By default 60000."),
    Field::new("lease_ms", Shape::Number, "How long a silent worker keeps its shards. By default 3000."),
    Field::new("patience_ms", Shape::Number, "How long a worker waits out an outage. By default 300000."),
    Field::new("cron", Shape::Text, "When the schedulers start it: Quartz's syntax, or five fields."),
    Field::new("every", Shape::Text, "A fixed interval in place of `cron`, such as \"90s\" or \"1h 30m\"."),
    Field::new("at", Shape::Text, "One time in place of `cron`, such as \"2027-01-31T10:00:00\"."),
    Field::new("timezone", Shape::Text, "The IANA time zone of `cron` or `at`. By default UTC."),
    Field::new("after", schedule::AFTER, "The jobs that must succeed before the schedulers start it."),
    Field::new("wait_ms", Shape::Number, "How long a run waits for its predecessors. By default a day."),
    Field::new("domain", Shape::Text, "Only schedulers with this --domain run it."),
    Field::new("missed", Shape::Text, "Which missed times still run: \"once\" (the default), \"skip\" or \"all\"."),
    Field::new("missed_after_ms", Shape::Number, "How late a run may be before it is missed. By default 60000."),
    Field::new("overlap", Shape::Text, "While the run before is open: \"wait\" (the default), \"skip\" or \"allow\"."),
    Field::new("jitter_ms", Shape::Number, "Each trigger is delayed by a fixed part of this."),
    Field::new("max_runs", Shape::Number, "The most open runs over all triggers and schedulers."),
    Field::new("keep_days", Shape::Number, "How long the history keeps a scheduled run. By default 30."),
    Field::new("keep_runs", Shape::Number, "How many runs the history keeps. By default 100000."),
    Field::new("alerts", Shape::List(&Shape::Text), "The alerts that hear of it. By default all."),
];
const SCAN: &[Field] = &[
    Field::required("table", Shape::Text, "The table's logical name."),
    Field::new("where", Shape::Text, "The condition that a row must meet."),
];
const ONLY_OF_SQL: [&str; 3] = ["batch_rows", "skip_rows", "row_timeout_ms"];

/// The JSON Schema of the jobs file, for editors.
pub fn jobs_schema() -> serde_json::Value {
    let mut schema = Shape::Section(FILE).schema();
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "Rhumb's jobs file".into();
    schema
}

impl Jobs {
    /// Reads a jobs file. The error lists every fault with its line and its mend.
    pub fn load(path: &Path) -> Result<Self, RulesError> {
        let name = path.display().to_string();
        let text = std::fs::read_to_string(path).map_err(|error| {
            let (fault, mend) =
                (format!("cannot read the file: {error}"), "Name a jobs file saved as UTF-8.".to_owned());
            rhumb_rules::Fault { file: name.clone(), line: None, fault, mend }
        })?;
        let jobs = parse(&name, &text, &|name| std::env::var(name).ok())?;
        Ok(Self { file: Some((path.to_owned(), text)), ..jobs })
    }
}

fn parse(name: &str, text: &str, environment: Environment) -> Result<Jobs, RulesError> {
    document::read(name, text, |root| {
        // First, because the keys of a newer format would all look like faults.
        if let Some(node) = root.peek("format").filter(|node| node.number(1..=u32::MAX) > Some(FORMAT)) {
            return node.refuse(format!("this Rhumb reads jobs files up to format {FORMAT}"), "Upgrade Rhumb");
        }
        let file = root.section(FILE, "[jobs.report]")?;
        let url = file.required("url", &format!("url = \"{URL_EXAMPLE}\"")).and_then(|node| url(node, environment));
        let entries = file.required("jobs", "a section such as [jobs.report]")?.entries("[jobs.report]")?;
        let receivers = file.optional("alerts").and_then(|node| node.entries("[alerts.on_call]")).unwrap_or_default();
        let alerts = receivers.iter().filter_map(|&node| alerts::alert(node, environment)).collect();
        let receivers: Vec<_> = receivers.iter().map(|node| node.name).collect();
        let jobs: Vec<_> = entries.iter().filter_map(|&node| job(node, &receivers)).collect();
        schedule::check_dependencies(&jobs, &entries);
        Some(Jobs { url: url?, jobs, alerts, file: None })
    })
}

fn url(node: Node, environment: Environment) -> Option<String> {
    let text = node.text(URL_EXAMPLE)?.trim();
    let mut url = node.accept(document::referenced_value(text, environment))?.unwrap_or_else(|| text.to_owned());
    if let Some((account, address)) = url.rsplit_once('@')
        && let Some((user, password)) = account.rsplit_once(':').filter(|(user, _)| user.contains("://"))
        && let Some(password) = node.accept(document::referenced_password(password, environment))?
    {
        url = format!(
            "{user}:{}@{address}",
            percent_encoding::utf8_percent_encode(&password, percent_encoding::NON_ALPHANUMERIC)
        );
    } else if text.contains("${") && url == text {
        let mend = "Take either the password or the whole URL from the environment";
        return node.refuse("the URL has \"${...}\" outside its password", mend);
    }
    let checked = Client::new(url.trim()).and_then(|client| client.check_unpinned());
    node.accept(checked.map_err(|error| problem(&error.to_string()))).map(|()| url.trim().to_owned())
}

fn job(node: Node, receivers: &[&str]) -> Option<Job> {
    node.accept(check_name("job's name", node.name).map_err(|fault| Problem::new(fault, "Rename it")));
    let section = node.section(JOB, "[jobs.report]")?;
    let job = match section.optional("command") {
        Some(command) => shell_job(&section, command),
        None if ["scan", "each"].iter().any(|key| section.optional(key).is_some()) => sql_job(&section),
        None if ["command", "scan", "each"].iter().any(|key| section.is_misspelled(key)) => None,
        None => node.refuse(format!("the job {} does nothing", node.name), "Add `command`, or `scan` and `each`"),
    };
    // The options of a job that is at fault are checked all the same.
    let is_sound = job.is_some();
    let job = with_parameters(with_limits(job.unwrap_or_else(|| Job::shell("", "", "", false)), &section), &section);
    let job = alerts::with_alerts(schedule::with_schedule(job, &section), &section, receivers);
    is_sound.then_some(job)
}

fn shell_job(section: &Section, command: Node) -> Option<Job> {
    for node in ["scan", "each"].iter().chain(&ONLY_OF_SQL).filter_map(|key| section.optional(key)) {
        node.note(Problem::new(format!("a job with `command` takes no `{}`", node.name), "Leave one of them out"));
    }
    let per_shard = section.optional("per_shard").and_then(Node::flag).unwrap_or(false);
    let (text, folder) = shell_command(command)?;
    Some(Job::shell(section.node.name, text, folder, per_shard))
}

/// With the folder that it runs in.
fn shell_command(command: Node<'_>) -> Option<(String, &Path)> {
    let text = command.text("./report.sh")?;
    if text.trim().is_empty() || text.contains('\0') {
        return command.refuse("the command is empty, or has a NUL", "Write what a shell should run");
    }
    let folder = if command.folder() == Path::new("") { Path::new(".") } else { command.folder() };
    // A file with CRLF would otherwise end each word at the end of a line with a carriage return.
    Some((text.replace("\r\n", "\n"), folder))
}

fn sql_job(section: &Section) -> Option<Job> {
    if let Some(node) = section.optional("per_shard") {
        node.note(Problem::new("`per_shard` is for commands", "Leave it out: a SQL job always goes shard by shard"));
    }
    let scan = section.required("scan", "scan = { table = \"orders\" }").and_then(scan);
    let each = section.required("each", "each = \"UPDATE orders SET ... WHERE id = :id\"")?;
    if each.is_empty_list() {
        return each.refuse("`each` lists nothing", "Add a statement");
    }
    let statement = |node: Node| {
        let text = node.text("UPDATE ...")?.replace("\r\n", "\n");
        node.accept(
            in_some_mode(|mode| sql::read(&text, mode).map(drop)).map_err(|fault| problem(&format!("`each` {fault}"))),
        )?;
        Some(text)
    };
    let statements: Vec<_> =
        if each.is_list() { each.items() } else { vec![each] }.into_iter().map(statement).collect();
    Some(Job::sql(section.node.name, scan?, statements.into_iter().collect::<Option<Vec<_>>>()?))
}

fn scan(node: Node) -> Option<Scan> {
    let section = node.section(SCAN, "{ table = \"orders\", where = \"status = 0\" }")?;
    let table = section.required("table", "table = \"orders\"").and_then(|node| node.text("orders"));
    let mut scan = Scan::table(table.unwrap_or_default().trim());
    if let Some(node) = section.optional("where") {
        scan = scan.filter(node.text("status = 0")?.replace("\r\n", "\n"), ());
        let checked = in_some_mode(|mode| scan.conditions(mode, &|_| Some(crate::sql::Sql::new("0", []))).map(drop));
        node.accept(checked.map_err(|error| problem(&error.to_string())))?;
    }
    table.map(|_| scan)
}

fn with_limits(mut job: Job, section: &Section) -> Job {
    let mut count = |key, least, most, set: fn(Job, u32) -> Job| {
        if let Some(number) = section.optional(key).and_then(|node| node.number(least..=most)) {
            job = set(job.clone(), number);
        }
    };
    fn time(milliseconds: u32) -> Duration {
        Duration::from_millis(milliseconds.into())
    }
    count("concurrency", 1, rhumb_rules::MAX_SHARDS, Job::concurrency);
    count("total_concurrency", 1, rhumb_rules::MAX_SHARDS, Job::total_concurrency);
    count("batch_rows", 1, MOST_BATCH_ROWS, Job::batch_rows);
    count("rate", 1, 100_000_000, Job::rate);
    count("retries", 0, 1_000_000, Job::retries);
    count("skip_rows", 0, u32::MAX, |job, rows| job.skip_rows(rows.into()));
    count("max_lag_ms", 0, 86_400_000, |job, lag| job.max_lag(time(lag)));
    count("backoff_ms", 0, 86_400_000, |job, wait| job.backoff(time(wait)));
    count("timeout_ms", 1, u32::MAX, |job, limit| job.timeout(time(limit)));
    count("row_timeout_ms", 1, 86_400_000, |job, limit| job.row_timeout(time(limit)));
    count("lease_ms", 1000, 3_600_000, |job, length| job.lease(time(length)));
    count("patience_ms", 0, 86_400_000, |job, limit| job.patience(time(limit)));
    count("wait_ms", 1000, u32::MAX, |job, limit| job.wait(time(limit)));
    count("missed_after_ms", 1000, u32::MAX, |job, lateness| job.missed_after(time(lateness)));
    count("jitter_ms", 0, 86_400_000, |job, span| job.jitter(time(span)));
    count("max_runs", 1, crate::schedule::MOST_RUNS, Job::max_runs);
    count("keep_days", 1, 7300, |job, days| job.keep(time(86_400_000) * days));
    count("keep_runs", 1, u32::MAX, Job::keep_runs);
    job
}

fn with_parameters(job: Job, section: &Section) -> Job {
    let entries = section.optional("params").and_then(|node| node.entries("{ days = 30 }")).unwrap_or_default();
    let parameter = |node: Node| {
        node.accept(check_parameter_name(node.name).map_err(|fault| Problem::new(fault, "Rename it")))?;
        let default = match node.json().as_i64() {
            Some(number) => Parameter::Integer(number),
            None => node.text("SHA")?.into(),
        };
        Some((node.name.to_owned(), default))
    };
    entries.into_iter().filter_map(parameter).fold(job, |job, (name, default)| job.parameter(name, default))
}

/// The servers' SQL mode is not known yet, and decides where a string ends.
fn in_some_mode<E>(check: impl Fn(&str) -> Result<(), E>) -> Result<(), E> {
    check("").or_else(|error| check("NO_BACKSLASH_ESCAPES").map_err(|_| error))
}

/// From a message whose mend, if it has one, follows a semicolon.
fn problem(message: &str) -> Problem {
    let (fault, mend) = message.split_once("; ").unwrap_or((message, "mend it"));
    let mut letters = mend.chars();
    Problem::new(fault, letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"url = "mysql://app:${PASSWORD}@127.0.0.1:3307/shop"

[jobs.expire]
cron = "0 0/30 * * * ?"
scan = { table = "orders", where = "status = 0 AND created_at < :scheduled_at - INTERVAL :minutes MINUTE" }
each = "UPDATE orders SET status = -1 WHERE id = :id;"
params = { minutes = 30, note = "late" }
rate = 500

[jobs.report]
after = ["expire"]
command = """
./report.sh
echo done"""
per_shard = true

[jobs.bill]
at = 2027-01-31T10:00:00
timezone = "Asia/Shanghai"
after = [{ job = "theirs", within_ms = 3600000 }]
missed = "Skip"
alerts = ["on_call"]
command = "./bill.sh"

[alerts.on_call]
webhook = "https://example.com/hook?key=hunter2"
format = "wecom"
on = ["failure"]
"#;

    fn read(text: &str) -> Result<Jobs, RulesError> {
        parse("jobs.toml", text, &|name| (name == "PASSWORD").then(|| "p@ss/word".to_owned()))
    }

    #[test]
    fn reads_a_file_however_it_was_saved() {
        for text in [FILE.to_owned(), format!("\u{feff}{}", FILE.replace('\n', "\r\n"))] {
            let jobs = read(&text).unwrap();
            assert_eq!(jobs.url, "mysql://app:p%40ss%2Fword@127.0.0.1:3307/shop");
            let expire = jobs.get("expire").unwrap();
            assert_eq!(
                (expire.kind(), expire.limits.rate, &expire.parameters["minutes"]),
                ("sql", Some(500), &30.into())
            );
            let crate::job::Work::Task { per_shard, command, .. } = &jobs.get("report").unwrap().work else { panic!() };
            assert_eq!((*per_shard, command.as_deref()), (true, Some("./report.sh\necho done")));
        }
    }

    #[test]
    fn names_the_line_and_the_mend() {
        for (old, new, line, words) in [
            ("PASSWORD", "OTHER", 1, "OTHER is not set"),
            ("/shop", "/shop:3", 1, "Take `:3` off"),
            ("app:${PASSWORD}", "${PASSWORD}", 1, "outside its password"),
            ("scan =", "scna =", 5, "Did you mean `scan`?"),
            ("status = 0 AND", "status = 0) AND", 5, "closes nothing"),
            ("WHERE id = :id;", "WHERE id = ?", 6, "Name the row's column"),
            ("WHERE id = :id;", "; DELETE FROM users", 6, "Give them as a list"),
            ("UPDATE orders", "DROP orders", 6, "must be an INSERT"),
            ("minutes = 30", "shard = 30", 7, "built in"),
            ("minutes = 30", "minutes = 0.5", 7, "decimal number"),
            ("rate = 500", "rate = 0", 8, "from 1 to"),
            ("rate = 500", "per_shard = true", 8, "is for commands"),
            ("per_shard = true", "skip_rows = 1", 15, "takes no `skip_rows`"),
            ("0 0/30 * * * ?", "0 0/120 * * * ?", 4, "from 1 to 59"),
            ("rate = 500", "every = '5m'", 8, "Keep one"),
            ("rate = 500", "after = ['report']", 8, "expire after report after expire"),
            ("[\"expire\"]", "['expiry']", 11, "Did you mean `expire`?"),
            ("per_shard = true", "cron = '0 10 * * * ?'", 11, "schedules of report and expire differ"),
            ("per_shard = true", "timezone = 'UTC'", 15, "has no `cron`"),
            ("Asia/Shanghai", "Asia/Peking", 19, "no time zone"),
            ("\"Skip\"", "'never'", 21, "once"),
            ("[\"on_call\"]", "['oncall']", 22, "Did you mean `on_call`?"),
            ("https://", "ftp://", 26, "no URL that can be used"),
            ("on = [\"failure\"]", "secret = 'hunter2'", 26, "only DingTalk"),
            ("\"failure\"", "'failed'", 28, "failure"),
        ] {
            let error = read(&FILE.replacen(old, new, 1)).err().expect(new);
            let [fault] = error.faults() else { panic!("{new}: {:?}", error.faults()) };
            assert!(fault.line == Some(line) && fault.to_string().contains(words), "{new}: {fault}");
            assert!(!fault.to_string().contains("hunter2"));
        }
    }

    #[test]
    fn no_damage_panics() {
        let mut random = fastrand::Rng::with_seed(8);
        let pieces =
            ["\"", "'", "`", ":", "(", ")", "\\\\", "/*", "--", "é", "[", "]", "=", "\n", "${", "@", ";", ":row."];
        let damaged = (0..2000).map(|_| {
            let at = random.usize(..FILE.len());
            read(
                &[&FILE[..at], pieces[random.usize(..pieces.len())], &FILE[(at + random.usize(..3)).min(FILE.len())..]]
                    .concat(),
            )
        });
        assert!(damaged.filter_map(Result::err).all(|error| !error.faults().is_empty()));
    }
}
