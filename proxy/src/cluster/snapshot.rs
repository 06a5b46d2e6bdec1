//! All that a statement reads of the cluster, as one immutable value.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use miette::{bail, miette};
use mysql_async::Conn;
use rhumb_planner::Catalog;
use rhumb_rules::{CONSOLE_USER, Layout, Password, PasswordHash, Rules, Secret, User};
use rhumb_wire::Verifier;

use super::plans::PlanCache;
use super::{Group, Marks, Profile, catalog};
use crate::control::{self, own_tables, record};
use crate::failure::Failure;

/// For each step of reading one server, so that a hung one holds up nothing for long.
const DEADLINE: Duration = Duration::from_secs(5);
/// Long enough for a probe to see that a primary has stepped down.
const SWITCH_PAUSE: Duration = Duration::from_millis(150);
const SHORT_DEADLINE: Duration = Duration::from_millis(200);

pub struct Snapshot {
    pub generation: u64,
    /// As the file gives them. Statements are routed by the catalogs' rules, which are those applied.
    pub rules: Rules,
    pub profile: Arc<Profile>,
    pub groups: Vec<Arc<Group>>,
    pub marks: Arc<Marks>,
    pub has_replicas: bool,
    pub accounts: BTreeMap<String, Arc<Account>>,
    /// Random, and known only within this process.
    pub console_password: Secret,
    pub plans: PlanCache,
    applied: Applied,
    /// Each with the number of every shard's group.
    databases: Vec<(Arc<Catalog>, Vec<usize>)>,
}

pub struct Account {
    /// Tells its plans from those of other accounts.
    pub number: u32,
    pub user: User,
    pub verifier: Verifier,
    pub databases: Vec<Arc<Catalog>>,
}

impl Account {
    /// No password has these hashes.
    pub const NOBODY: Verifier = Verifier { sha1: [0; 20], sha256: Some([0; 32]) };
}

/// A group's primary, with what it records.
type Reached = Option<(Conn, record::Heading)>;

/// A recorded layout. It is read only when its edition is new, as it may be large.
#[derive(Clone)]
struct Applied {
    edition: record::Edition,
    layout: Arc<Layout>,
}

impl Applied {
    /// Should the record change meanwhile, the layout is newer than its edition, and so is read again next time.
    async fn read((conn, heading): &mut (Conn, record::Heading), known: Option<&Self>) -> miette::Result<Self> {
        if let Some(known) = known.filter(|known| known.edition == heading.edition) {
            return Ok(known.clone());
        }
        let record = tokio::time::timeout(DEADLINE, record::read(conn)).await.ok().transpose()?.flatten();
        let record = record.ok_or_else(|| miette!("the layout of group {} cannot be read", heading.group))?;
        Ok(Self { edition: heading.edition, layout: Arc::new(record.layout) })
    }
}

impl Snapshot {
    /// Fails unless the layout of `rules` is the one applied.
    pub async fn load(rules: Rules, old: Option<&Self>) -> miette::Result<Self> {
        let marks = old.map_or_else(Arc::default, |old| old.marks.clone());
        let group = |(name, wanted): (&String, _)| {
            let known = old.iter().flat_map(|old| &old.groups).find(|group| group.name == *name);
            let kept = known.filter(|group| group.follows(wanted, &rules.proxy));
            kept.cloned()
                .unwrap_or_else(|| Group::start(name, wanted, &rules.proxy, marks.clone(), known.map(Arc::as_ref)))
        };
        let groups: Vec<_> = rules.groups.iter().map(group).collect();
        for group in &groups {
            group.await_first_probes().await;
        }
        let mut reached = reach(&groups, true).await?;
        let mut applied: Option<Applied> = None;
        for primary in reached.iter_mut().flatten() {
            if applied.as_ref().is_none_or(|applied| applied.edition != primary.1.edition)
                && *applied.insert(Applied::read(primary, old.map(|old| &old.applied)).await?).layout != rules.layout
            {
                bail!("the layout in the rules is not the one applied to group {}; run rhumb apply", primary.1.group);
            }
        }
        let profile = match old {
            Some(old) => old.profile.clone(),
            None => Arc::new(Profile::load(&groups, &mut reached).await?),
        };
        let applied = applied.ok_or_else(|| miette!("no primary can be reached"))?;
        Self::assemble(rules, applied, profile, groups, reached, old).await
    }

    /// Reads the tables again, and follows a layout that has been applied since.
    pub async fn reload_tables(old: &Self) -> miette::Result<Self> {
        let mut reached = reach(&old.groups, false).await?;
        let newest = reached.iter_mut().flatten().max_by_key(|(_, heading)| heading.edition);
        let applied =
            Applied::read(newest.ok_or_else(|| miette!("no primary can be reached"))?, Some(&old.applied)).await?;
        Self::assemble(old.rules.clone(), applied, old.profile.clone(), old.groups.clone(), reached, Some(old)).await
    }

    async fn assemble(
        rules: Rules,
        applied: Applied,
        profile: Arc<Profile>,
        groups: Vec<Arc<Group>>,
        reached: Vec<Reached>,
        old: Option<&Self>,
    ) -> miette::Result<Self> {
        let mut conns: Vec<Option<Conn>> = reached.into_iter().map(|reached| reached.map(|(conn, _)| conn)).collect();
        let mut databases = Vec::new();
        for (name, database) in &applied.layout.databases {
            let group_number = |shard| groups.iter().position(|group| group.name == database.group(shard));
            let Some(placement) = (0..database.shards()).map(group_number).collect::<Option<Vec<_>>>() else {
                bail!("the applied layout puts {name} on a group that the rules file lacks");
            };
            let known = old.and_then(|old| old.databases.iter().find(|(catalog, _)| catalog.name == *name));
            let reading =
                catalog::read(name, database, &placement, &mut conns, &profile, known.map(|(catalog, _)| &**catalog));
            let catalog = tokio::time::timeout(DEADLINE, reading)
                .await
                .map_err(|_| miette!("reading the tables of {name} timed out"))??;
            let options = rules.options.get(name).cloned().unwrap_or_default();
            databases.push((Arc::new(Catalog { options, ..catalog }), placement));
        }
        join_all(conns.into_iter().flatten().map(Conn::disconnect)).await;
        let account = |(number, (name, user)): (u32, (&String, &User))| {
            let own = databases.iter().filter(|(catalog, _)| user.databases.contains(&catalog.name));
            let databases = own.map(|(catalog, _)| catalog.clone()).collect();
            let verifier = match user.password {
                Password::Plain(ref password) => Verifier::of(password.expose().as_bytes()),
                Password::Hashed(PasswordHash { sha1, sha256 }) => Verifier { sha1, sha256 },
            };
            (name.clone(), Arc::new(Account { number, user: user.clone(), verifier, databases }))
        };
        let console_password = old.map_or_else(random_password, |old| Ok(old.console_password.clone()))?;
        let console = (&CONSOLE_USER.to_owned(), &User::of_the_console(console_password.clone(), &applied.layout));
        let console = Some(console).filter(|_| rules.users.values().any(|user| user.is_admin));
        let accounts = (0..).zip(rules.users.iter().chain(console)).map(account).collect();
        let generation = old.map_or(0, |old| old.generation + 1);
        let marks = groups.first().map_or_else(Arc::default, |group| group.marks.clone());
        let has_replicas = groups.iter().any(|group| group.members.len() > 1);
        Ok(Self {
            generation,
            rules,
            profile,
            groups,
            marks,
            has_replicas,
            accounts,
            console_password,
            plans: PlanCache::default(),
            applied,
            databases,
        })
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.rules == other.rules && self.applied.edition == other.applied.edition && self.databases == other.databases
    }

    pub fn layout_version(&self) -> u64 {
        self.applied.edition.version
    }

    /// The one that statements are routed by.
    pub fn layout(&self) -> &Layout {
        &self.applied.layout
    }

    /// `catalog` must be one of this snapshot's.
    #[inline]
    pub fn database_number(&self, catalog: &Catalog) -> usize {
        self.databases.iter().position(|(own, _)| std::ptr::eq(&**own, catalog)).unwrap_or(0)
    }

    #[inline]
    pub fn database_name(&self, number: usize) -> &str {
        self.databases.get(number).map_or("", |(catalog, _)| &catalog.name)
    }

    pub fn catalogs(&self) -> Vec<Arc<Catalog>> {
        self.databases.iter().map(|(catalog, _)| catalog.clone()).collect()
    }

    /// After a write was refused as read-only: waits a moment and returns true, if a switch may be the cause.
    pub async fn await_switch(&self, first_refused: Instant) -> bool {
        let may_be_switching = self.has_replicas && !self.groups.iter().any(|group| group.is_stuck_read_only());
        let waits = may_be_switching && first_refused.elapsed() < self.rules.proxy.switch_wait;
        if waits {
            tokio::time::sleep(SWITCH_PAUSE).await;
        }
        waits
    }

    /// Where clients' named locks live: with shard 0 of the first database.
    pub fn lock_group(&self) -> Result<&Arc<Group>, Failure> {
        let (catalog, _) = self.databases.first().ok_or_else(|| Failure::server("the rules list no database"))?;
        Ok(self.group_of(catalog, 0))
    }

    #[inline]
    pub fn group_of(&self, catalog: &Catalog, shard: u32) -> &Arc<Group> {
        &self.groups[self.placement(catalog)[shard as usize]]
    }

    /// The number of every shard's group. `catalog` must be one of this snapshot's.
    #[inline]
    pub fn placement(&self, catalog: &Catalog) -> &[usize] {
        self.databases.iter().find(|(own, _)| std::ptr::eq(&**own, catalog)).map_or(&[], |(_, placement)| placement)
    }
}

fn random_password() -> miette::Result<Secret> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| miette!("the system gives no random numbers: {error}"))?;
    Ok(Secret::new(hex::encode(bytes)))
}

/// A primary that is down is left out: its connections are checked when it returns.
async fn reach(groups: &[Arc<Group>], is_strict: bool) -> miette::Result<Vec<Reached>> {
    let read = async |group: &Group| {
        let mut conn = control::connect(group.primary().backend.url()).await?;
        let record = record::read_heading(&mut conn).await?;
        Ok::<_, control::ControlError>((conn, record))
    };
    // A sick group must not hold up the statements that wait for a refresh.
    let deadline = |group: &Group| match group.ready_primary() {
        _ if group.primary().backend.is_hung() => Duration::ZERO,
        Some(primary) if primary.is_responsive() => DEADLINE,
        _ if is_strict => DEADLINE,
        _ => SHORT_DEADLINE,
    };
    let outcomes = join_all(groups.iter().map(|group| tokio::time::timeout(deadline(group), read(group)))).await;
    let mut reached = Vec::new();
    for (group, outcome) in groups.iter().zip(outcomes) {
        let (name, url) = (&group.name, group.primary().backend.url());
        reached.push(match outcome {
            Ok(Ok((conn, Some(record)))) if record.group == *name => Some((conn, record)),
            _ if !is_strict => None,
            Ok(Ok((_, Some(record)))) => {
                bail!("server {url} belongs to group {}, not {name}; mend the URLs in the rules", record.group)
            }
            Ok(Ok((_, None))) => bail!("no layout is applied to group {name} on {url}; run rhumb apply"),
            Ok(Err(error @ control::ControlError::UnreadableRecord(_))) => return Err(error.into()),
            Ok(Err(error)) => {
                tracing::warn!("group {name} is not available: {error}");
                None
            }
            Err(_) => None,
        });
    }
    let primaries = groups.iter().zip(&mut reached).filter_map(|(group, reached)| Some((group, reached.as_mut()?)));
    join_all(primaries.map(|(group, (conn, _))| add_own_tables(group, conn, is_strict))).await;
    Ok(reached)
}

/// Lets a cluster that an older release applied work without a new apply. Every refresh tries again, in silence.
async fn add_own_tables(group: &Group, conn: &mut Conn, warns: bool) {
    let adding = async {
        let names = own_tables::to_add(conn).await?;
        if names.is_empty() { Ok(()) } else { own_tables::add(group.primary().backend.url(), &names).await }
    };
    let fault = match tokio::time::timeout(DEADLINE, adding).await {
        Ok(Ok(())) => return,
        Ok(Err(error)) => error.to_string(),
        Err(elapsed) => elapsed.to_string(),
    };
    if warns {
        tracing::warn!("cannot create Rhumb's own tables on group {}: {fault}; run rhumb apply", group.name);
    }
}
