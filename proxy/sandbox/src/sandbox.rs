use std::fs;
use std::path::Path;

use futures_util::future::{try_join, try_join_all};

use crate::folder::Folder;
use crate::program::{Program, flush_options};
use crate::replication::{semi_sync_primary_options, semi_sync_replica_options};
use crate::{Error, Flavour, Result, Server};

/// Groups of running servers, and the folder that holds their data.
#[derive(Debug)]
pub struct Sandbox {
    flavour: Flavour,
    // Fields are dropped in order: the servers must end before their folder goes.
    groups: Vec<Group>,
    folder: Folder,
}

/// A primary and its replicas.
#[derive(Debug)]
pub struct Group {
    pub name: String,
    pub primary: Server,
    pub replicas: Vec<Server>,
}

#[derive(Clone, Debug)]
pub struct Builder {
    groups: Vec<String>,
    replicas: usize,
    semi_sync: bool,
    is_durable: bool,
    server_options: Vec<String>,
}

impl Sandbox {
    /// Groups of these names, each a lone primary until the builder says more.
    pub fn builder(groups: &[&str]) -> Builder {
        let groups = groups.iter().map(|&name| name.to_owned()).collect();
        Builder { groups, replicas: 0, semi_sync: false, is_durable: false, server_options: Vec::new() }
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
        self.groups.iter().flat_map(|group| [&group.primary].into_iter().chain(&group.replicas))
    }

    /// Waits until every replica has applied all that its primary has committed so far.
    pub async fn catch_up(&self) -> Result<()> {
        for group in &self.groups {
            try_join_all(group.replicas.iter().map(|replica| replica.catch_up_with(&group.primary))).await?;
        }
        Ok(())
    }
}

impl Builder {
    /// Adds a group.
    pub fn group(mut self, name: &str) -> Self {
        self.groups.push(name.to_owned());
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
        self.semi_sync = true;
        self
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
        let (mut primary_options, mut replica_options) = (vec![], vec!["--read-only"]);
        if self.builder.semi_sync && self.builder.replicas > 0 {
            primary_options.extend(semi_sync_primary_options(self.program.flavour));
            replica_options.extend(semi_sync_replica_options(self.program.flavour));
        }
        let primary = self.server(format!("{name}-primary"), &primary_options);
        let replicas =
            (1..=self.builder.replicas).map(|n| self.server(format!("{name}-replica-{n}"), &replica_options));
        let (primary, replicas) = try_join(primary, try_join_all(replicas)).await?;
        try_join_all(replicas.iter().map(|replica| replica.follow(&primary))).await?;
        Ok(Group { name: name.to_owned(), primary, replicas })
    }

    async fn server(&self, name: String, role_options: &[&str]) -> Result<Server> {
        let options = [role_options, flush_options(self.builder.is_durable)].concat();
        let options = options.into_iter().map(String::from).chain(self.builder.server_options.clone());
        let folder = self.template.with_file_name(name);
        Server::start(self.program, self.template, folder, self.password, options.collect()).await
    }
}
