use std::fs;
use std::path::Path;

use futures_util::future::{try_join, try_join_all};

use crate::folder::Folder;
use crate::group::Replication;
use crate::program::{Program, flush_options};
use crate::replication::{semi_sync_options, semi_sync_switch};
use crate::{Error, Flavour, Group, Result, Server};

/// Groups of running servers, and the folder that holds their data.
#[derive(Debug)]
pub struct Sandbox {
    flavour: Flavour,
    // Fields are dropped in order: the servers must end before their folder goes.
    groups: Vec<Group>,
    folder: Folder,
}

#[derive(Clone, Debug)]
pub struct Builder {
    groups: Vec<String>,
    replicas: usize,
    replication: Replication,
    is_durable: bool,
    server_options: Vec<String>,
}

impl Sandbox {
    /// Groups of these names, each a lone primary until the builder says more.
    pub fn builder(groups: &[&str]) -> Builder {
        let replication = Replication { is_semi_sync: false, has_gtids: true };
        Builder { groups: Vec::new(), replicas: 0, replication, is_durable: false, server_options: Vec::new() }
            .groups(groups)
    }

    pub fn flavour(&self) -> Flavour {
        self.flavour
    }

    /// The owner may keep files of its own here.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    pub fn group(&self, name: &str) -> Option<&Group> {
        self.groups.iter().find(|group| group.name == name)
    }

    pub fn servers(&self) -> impl Iterator<Item = &Server> {
        self.groups.iter().flat_map(Group::members)
    }

    /// Waits until every replica has applied all that its primary has committed so far.
    pub async fn catch_up(&self) -> Result<()> {
        try_join_all(self.groups.iter().map(Group::catch_up)).await.map(drop)
    }
}

impl Builder {
    /// Replaces the groups.
    pub fn groups(mut self, names: &[&str]) -> Self {
        self.groups = names.iter().map(|&name| name.to_owned()).collect();
        self
    }

    /// Has the servers flush each commit to disk, as in production.
    pub fn durable(mut self) -> Self {
        self.is_durable = true;
        self
    }

    /// Gives each primary this many read-only replicas.
    pub fn replicas(mut self, count: usize) -> Self {
        self.replicas = count;
        self
    }

    /// Lossless semi-sync: a primary that has replicas commits only while one of them is alive.
    pub fn semi_sync(mut self) -> Self {
        self.replication.is_semi_sync = true;
        self
    }

    /// Replicas follow by file and offset, and MySQL has `gtid_mode` off. Such a group cannot change its primary.
    pub fn without_gtids(mut self) -> Self {
        self.replication.has_gtids = false;
        self.server_option("--loose-gtid-mode=OFF")
    }

    /// Adds to every server's command line, as in `--innodb-buffer-pool-size=1G`.
    pub fn server_option(mut self, option: &str) -> Self {
        self.server_options.push(option.to_owned());
        self
    }

    pub async fn start(self) -> Result<Sandbox> {
        let program = Program::find()?;
        let folder = Folder::create()?;
        // Copying a data folder is many times cheaper than initialising one.
        let template = folder.path().join("template");
        fs::create_dir(&template).map_err(Error::io(format!("create {}", template.display())))?;
        program.initialise(&template).await?;

        let password = format!("{:016x}", fastrand::u64(..));
        let launch = Launch { builder: &self, program: &program, template: &template, password: &password };
        let groups = try_join_all(self.groups.iter().map(|name| launch.group(name))).await?;
        fs::remove_dir_all(&template).map_err(Error::io(format!("remove {}", template.display())))?;
        Ok(Sandbox { flavour: program.flavour, groups, folder })
    }
}

/// What the servers of one sandbox share while they start.
struct Launch<'a> {
    builder: &'a Builder,
    program: &'a Program,
    template: &'a Path,
    password: &'a str,
}

impl Launch<'_> {
    async fn group(&self, name: &str) -> Result<Group> {
        let (replication, flavour) = (self.builder.replication, self.program.flavour);
        let (mut primary_options, mut replica_options) = (vec![], vec!["--read-only"]);
        let waits = format!("--{}=ON", semi_sync_switch(flavour));
        if replication.is_semi_sync && self.builder.replicas > 0 {
            primary_options.extend(semi_sync_options(flavour).iter().chain([&waits.as_str()]));
            replica_options.extend(semi_sync_options(flavour));
        }
        let primary = self.server(format!("{name}-primary"), &primary_options);
        let replicas =
            (1..=self.builder.replicas).map(|n| self.server(format!("{name}-replica-{n}"), &replica_options));
        let (primary, replicas) = try_join(primary, try_join_all(replicas)).await?;
        Group::form(name, primary, replicas, replication).await
    }

    async fn server(&self, name: String, role_options: &[&str]) -> Result<Server> {
        let options = [role_options, flush_options(self.builder.is_durable)].concat();
        let options = options.into_iter().map(String::from).chain(self.builder.server_options.clone());
        let folder = self.template.with_file_name(name);
        Server::start(self.program, self.template, folder, self.password, options.collect()).await
    }
}
