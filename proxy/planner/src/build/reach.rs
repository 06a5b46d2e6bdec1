//! The ways past a user's databases that name no table: functions, server variables and clauses of definitions.

use rhumb_wire::SqlError;

use super::{Builder, unsupported};
use crate::refusal;
use crate::text::{Edit, Kind, Span};

/// The starts of names of functions, built in or loadable, that work on a server's files, accounts, keys, other
/// sessions or replication.
const FAR_FUNCTIONS: &str = "asynchronous_connection_failover_ audit_api_ audit_log_encryption_ audit_log_filter_ \
    audit_log_read audit_log_rotate bfile_ binlog_gtid_pos bson_file \
    current_role des_decrypt des_encrypt envar firewall_group_ group_replication_ innodb_redo_log_ innodb_set_ jbin_file \
    jfile_ json_file keyring_key_ load_file load_rewrite_rules master_gtid_wait master_pos_wait mysql_firewall_ mysqlx_ \
    ps_current_thread_id ps_thread_id read_firewall_ roles_graphml service_get_ service_release_ set_firewall_ \
    source_pos_wait spider_bg_direct_sql spider_copy_tables spider_direct_sql spider_flush_table spider_ping_table \
    sys_eval sys_exec version_tokens_ wait_for_executed_gtid_set wait_until_sql_thread wsrep_";

/// The starts and the ends of names of variables with a server's paths, credentials, peers or other schemas.
/// Shown `gtid_mode`, mysqldump would write one server's history into a dump of all.
const HIDDEN_STARTS: &str = "admin_ authentication_kerberos authentication_ldap bind_address clone_ \
    current_tls_ external_user \
    file_key_management group_replication_ gtid_mode hashicorp_ init_ innodb_ft_aux_table keyring_ log_bin_index mandatory_roles \
    mysqlx_ proxy_ relay_log replicate_ report_ s3_ secure_file_priv spider_ ssl_ wsrep_cluster_address wsrep_node_ \
    wsrep_incoming wsrep_notify wsrep_provider wsrep_sst_";
const HIDDEN_ENDS: &str = "_basename _directories _dirs _file _filename _password _path _pwd dir log_error socket";

/// The starts of names of session variables that read other schemas, or change what a server logs or replicates.
const PRIVILEGED_STARTS: &str = "character_set_filesystem connect_ default_master_connection default_table_encryption \
    immediate_server_version innodb_ft_user_stopword_table log_ original_ rbr_exec_mode require_row_format \
    slow_query_log sql_require_primary_key system_versioning_insert_history xa_detach_on_prepare";

/// Without arguments, they would tell of the server connection, or of its last client.
const OF_THE_CONNECTION: &[&str] =
    &["DATABASE", "FOUND_ROWS", "LAST_INSERT_ID", "ROW_COUNT", "SCHEMA", "SESSION_USER", "SYSTEM_USER", "USER"];

fn starts_with_any(name: &str, starts: &str) -> bool {
    starts.split(' ').any(|start| name.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start)))
}

pub(super) fn is_far_function(name: &str) -> bool {
    starts_with_any(name, FAR_FUNCTIONS)
}

/// `name` is in lower case.
pub(super) fn is_hidden_variable(name: &str) -> bool {
    starts_with_any(name, HIDDEN_STARTS) || HIDDEN_ENDS.split(' ').any(|end| name.ends_with(end))
}

/// A regular expression for the names of hidden variables.
pub(crate) fn hidden_pattern() -> String {
    format!("'^({})|({})$'", HIDDEN_STARTS.replace(' ', "|"), HIDDEN_ENDS.replace(' ', "|"))
}

/// Whether a session variable is out of a client's reach, whatever Rhumb's account may set.
pub(super) fn is_servers_own(name: &str) -> bool {
    is_hidden_variable(name) || starts_with_any(name, PRIVILEGED_STARTS)
}

impl Builder<'_, '_> {
    /// Keeps hidden variables from a SHOW VARIABLES or STATUS, and from its condition, which starts `filter`.
    pub(super) fn hide_variables(&mut self, filter: Span) -> Result<(), SqlError> {
        let syntax = self.syntax;
        let condition = match filter.is_empty() {
            true => "TRUE",
            false if syntax.is(filter.start, "LIKE") && filter.len() == 2 => "Variable_name LIKE ",
            false if syntax.is(filter.start, "WHERE") => "",
            false => return Err(syntax.fault(filter.start)),
        };
        let with = format!(" WHERE IF(Variable_name REGEXP {}, FALSE, ({condition}", hidden_pattern());
        let (keyword, end) =
            (Span::new(filter.start, filter.end.min(filter.start + 1)), filter.starting_at(filter.end));
        let edits = [(keyword, with.as_str()), (end, "))")];
        self.analysis.edits.extend(edits.map(|(span, with)| Edit { span, with: with.into() }));
        Ok(())
    }

    /// What follows the table's name in a definition. A server works its expressions out later, as Rhumb's account.
    pub(super) fn check_reach_of_definition(&mut self, rest: Span) -> Result<(), SqlError> {
        let syntax = self.syntax;
        let partitions = rest.range().find(|&at| syntax.is(at, "PARTITION")).unwrap_or(rest.end);
        for at in rest.range() {
            let names_key_or_table = syntax.is_any(at - 1, &["KEY", "INDEX", "UNIQUE", "REFERENCES", ".", "EXISTS"]);
            let arguments = syntax.inside(at + 1).filter(|_| syntax.is_name(at) && !names_key_or_table);
            let is_far = |arguments: Span| {
                is_far_function(&syntax.name(at))
                    || arguments.is_empty() && OF_THE_CONNECTION.contains(&syntax.name(at).to_uppercase().as_str())
            };
            if arguments.is_some_and(is_far)
                || syntax.kind(at) == Some(Kind::SystemVariable)
                || syntax.is_any(at, &["CURRENT_USER", "CURRENT_ROLE"])
            {
                let cause = format!("{} in a definition would be the server's", syntax.name(at));
                return Err(refusal::because(cause, "give the value in each INSERT"));
            } else if syntax.is(at, ".") && syntax.is(at + 2, "(") && !syntax.is(at - 2, "REFERENCES") {
                return Err(refusal::because(
                    "a definition cannot call a stored function",
                    "give the value in each INSERT",
                ));
            } else if syntax.is(at, "VALUES") && !syntax.is_any(at + 1, &["LESS", "IN"]) {
                return Err(refusal::because("a definition cannot bring rows", "create the table, then INSERT"));
            } else if at > partitions && syntax.is_any(at, &["TABLESPACE", "CONNECTION", "ENGINE"]) {
                // A partition's options need no equals sign. A column of that name has a symbol after it.
                let value = syntax.skip_any(at + 1, &["="]);
                self.fix(Span::new(at, (value + 1).min(rest.end)));
                let is_innodb = syntax.is(at, "ENGINE") && syntax.name(value).eq_ignore_ascii_case("InnoDB");
                if !is_innodb && syntax.kind(value) != Some(Kind::Symbol) {
                    return Err(unsupported(&format!("this {} of a partition", syntax.name(at).to_uppercase())));
                }
            }
        }
        Ok(())
    }
}
