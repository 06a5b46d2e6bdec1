//! `<dataHost>` and `<dataNode>`: the groups, and the schemas on them.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::database::Database;
use super::element::Element;
use super::{lists, text};
use crate::ServerUrl;
use crate::fault::{Problem, quoted};

const INDEX_FILE: &str = "dnindex.properties";

#[derive(Clone, PartialEq)]
pub struct DataNode {
    pub name: String,
    pub group: String,
    pub schema: String,
}

struct Server {
    url: String,
    endpoint: (String, u16),
    weight: u32,
}

struct Group {
    name: String,
    /// The primary comes first.
    servers: Vec<Server>,
    is_weighted: bool,
    options: String,
}

#[derive(Default)]
pub struct Hosts {
    groups: Vec<Group>,
    /// In the file's order.
    pub nodes: Vec<DataNode>,
}

impl Hosts {
    pub fn read(root: Element) -> Self {
        let (mut hosts, mut group_of_host) = (Self::default(), Vec::new());
        let active = if root.folder().has(INDEX_FILE) { root.folder().pairs(INDEX_FILE) } else { Vec::new() };
        for host in root.children("dataHost") {
            let name = host.get("name").unwrap_or_default();
            let index = active.iter().rfind(|pair| pair.name == name).map(|pair| pair.value.as_str());
            match group(host, name, index) {
                Ok(group) => group_of_host.push((name, hosts.add(group, host))),
                Err(cause) => {
                    host.leave_out(&format!("the dataHost {}", quoted(name)), &cause, "Write its group by hand")
                }
            }
        }
        for element in root.children("dataNode") {
            match nodes(element, &group_of_host) {
                Ok(nodes) => hosts.nodes.extend(nodes),
                Err(cause) => element.leave_out("this dataNode", &cause, "Mend it, and import again"),
            }
        }
        hosts
    }

    /// Returns the name of the group that has its primary. Rhumb lists each server once.
    fn add(&mut self, mut group: Group, host: Element) -> String {
        let holder = |server: &Server| {
            self.groups.iter().find(|own| own.servers.iter().any(|own| own.endpoint == server.endpoint))
        };
        if let Some(own) = holder(&group.servers[0]) {
            let fault =
                format!("this dataHost is a server of the group {}, whose account and replicas it gets", own.name);
            host.note(Problem::new(fault, "Give that account the rights on this one's schemas too"));
            return own.name.clone();
        }
        let mut seen = Vec::new();
        let count = group.servers.len();
        group.servers.retain(|server| {
            let is_new = holder(server).is_none() && !seen.contains(&server.endpoint);
            seen.push(server.endpoint.clone());
            is_new
        });
        if group.servers.len() < count {
            host.note(Problem::new(
                "a server that is listed twice is kept only at its first place",
                "Check the group's replicas",
            ));
        }
        let name = text::unused_name(&group.name, |name| self.groups.iter().any(|own| own.name == name));
        self.groups.push(Group { name: name.clone(), ..group });
        name
    }

    pub fn node(&self, name: &str) -> Result<&DataNode, String> {
        self.nodes.iter().find(|node| node.name == name).ok_or_else(|| format!("there is no dataNode {}", quoted(name)))
    }

    pub fn has_replicas(&self) -> bool {
        self.groups.iter().any(|group| group.servers.len() > 1)
    }

    /// Those that hold a shard of one of `databases`.
    pub fn groups(&self, databases: &[Database]) -> String {
        let is_used =
            |group: &&Group| databases.iter().flat_map(|database| &database.nodes).any(|node| node.group == group.name);
        let section = |Group { name, servers, is_weighted, options }: &Group| {
            let replica = |Server { url, weight, .. }: &Server| match is_weighted {
                true => format!("{{ url = {}, weight = {weight} }}", text::string(url)),
                false => text::string(url),
            };
            let replicas = (servers.len() > 1)
                .then(|| format!("replicas = {}\n{options}", text::list(servers[1..].iter().map(replica))));
            format!("\n[groups.{name}]\nprimary = {}\n{}", text::string(&servers[0].url), replicas.unwrap_or_default())
        };
        self.groups.iter().filter(is_used).map(section).collect()
    }
}

/// `active` is the number of the writer that Mycat last switched to.
fn group(host: Element, name: &str, active: Option<&str>) -> Result<Group, String> {
    if let Some(kind) = host.get("dbType").filter(|kind| !["mysql", "mariadb"].contains(&&*kind.to_lowercase())) {
        return Err(format!("it is {}, not MySQL", quoted(kind)));
    }
    host.needs_no(&["dbDriver", "minCon", "notSwitch"]);
    host.children("heartbeat").for_each(Element::pass_over);
    let mut writers: Vec<_> = host.children("writeHost").collect();
    let index = active.map_or(Some(0), |index| index.parse().ok()).filter(|&index| index < writers.len());
    let primary = writers.remove(index.ok_or_else(|| {
        format!("it has no writeHost number {}, which {INDEX_FILE} makes the active one", quoted(active.unwrap_or("0")))
    })?);
    let note = |fault: &str, mend| host.note(Problem::new(fault, mend));
    if !writers.is_empty() {
        note(
            "the other writeHosts become replicas, and a group may have one writable server",
            "Set read_only = ON on them",
        );
        if active.is_none() {
            note(
                &format!("{INDEX_FILE} does not say which writeHost is active, so the first is taken"),
                "Check `primary`",
            );
        }
    }
    if host.get("writeType").is_some_and(|kind| kind != "0") {
        note("writes no longer go to several writeHosts", "Check `primary`");
    }
    if host.get("switchType").is_some_and(|kind| kind != "-1") && !writers.is_empty() {
        note("Rhumb follows a fail-over, but promotes no server", "Run a fail-over tool");
    }
    let readers: Vec<_> =
        [&primary].into_iter().chain(&writers).flat_map(|writer| writer.children("readHost")).collect();
    let servers = [primary].into_iter().chain(writers).chain(readers).map(server).collect::<Result<Vec<_>, _>>()?;
    if host.is("balance", "0") && servers.len() > 1 {
        note(
            "with balance=\"0\" only the writer served reads, and now replicas that are up to date do too",
            "Remove `replicas` if they must not",
        );
    }
    let mut options =
        if host.is("balanceType", "2") { "balance = \"fewest-in-flight\"\n".to_owned() } else { String::new() };
    let threshold = host.get("slaveThreshold").and_then(|seconds| seconds.parse::<u16>().ok());
    if let Some(seconds) = threshold.filter(|&seconds| seconds > 0 && host.is("switchType", "2")) {
        options += &format!("max_lag_ms = {}\n", u32::from(seconds) * 1000);
    }
    Ok(Group { name: text::plain(name), servers, is_weighted: host.is("balanceType", "1"), options })
}

fn server(element: Element) -> Result<Server, String> {
    let (name, written) = (element.get("host").unwrap_or_default(), element.require("url")?);
    let address = written.strip_prefix("jdbc:mysql://").or(written.strip_prefix("jdbc:mariadb://")).unwrap_or(written);
    let (address, options) =
        address.split_once('?').map_or((address, None), |(address, options)| (address, Some(options)));
    if options.is_some() {
        element.note(Problem::new("the options of this JDBC URL are not carried over", "Check that none asks for TLS"));
    }
    let encoded = |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string().replace("%5F", "_");
    let mut password = encoded(element.exactly("password").unwrap_or_default());
    if element.is("usingDecrypt", "1") {
        password = super::server::password_variable(element, name);
    }
    let url = format!(
        "mysql://{}:{password}@{}",
        encoded(element.require("user")?),
        address.split('/').next().unwrap_or_default()
    );
    let endpoint = ServerUrl::parse(&url, &|_| Some("set".to_owned())).map_err(|problem| problem.fault)?.endpoint();
    let weight = element.get("weight").and_then(|weight| weight.parse().ok()).unwrap_or(1_u32).clamp(1, 10_000);
    Ok(Server { url, endpoint, weight })
}

/// The host is the outer loop, and each host has every database.
fn nodes(element: Element, group_of_host: &[(&str, String)]) -> Result<Vec<DataNode>, String> {
    let [names, hosts, schemas] =
        ["name", "dataHost", "database"].map(|attribute| lists::expand(element.require(attribute)?));
    let (names, hosts, schemas) = (names?, hosts?, schemas?);
    if names.len() != hosts.len().saturating_mul(schemas.len()) {
        return Err(format!("it has {} names for {} hosts with {} databases", names.len(), hosts.len(), schemas.len()));
    }
    let places = hosts.iter().flat_map(|host| schemas.iter().map(move |schema| (host, schema)));
    let node = |(name, (host, schema)): (String, (&String, &String))| {
        let (_, group) = group_of_host
            .iter()
            .find(|(own, _)| own == host)
            .ok_or_else(|| format!("there is no dataHost {}", quoted(host)))?;
        Ok(DataNode { name, group: group.clone(), schema: schema.clone() })
    };
    names.into_iter().zip(places).map(node).collect()
}
