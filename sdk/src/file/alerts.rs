//! `[alerts.NAME]`, and the jobs that choose among them.

use rhumb_rules::document::{self, Field, Node, Section, Shape};
use rhumb_rules::{Environment, Problem};

use super::{problem, shell_command};
use crate::{Alert, Event, Format, Job};

pub(super) const ALERT: &[Field] = &[
    Field::new("webhook", Shape::Text, "The URL to post to, or \"${ENV_NAME}\"."),
    Field::new(
        "format",
        Shape::Text,
        "The webhook's body: \"json\" (the default), \"dingtalk\", \"wecom\" or \"slack\".",
    ),
    Field::new("secret", Shape::Text, "For a DingTalk robot that wants signatures."),
    Field::new("command", Shape::Text, "What to run in place of a webhook, in the folder of this file."),
    Field::new("on", Shape::List(&Shape::Text), "Of \"failure\", \"timeout\" and \"missed\". By default all."),
];
const FORMATS: [(&str, Format); 4] =
    [("json", Format::Json), ("dingtalk", Format::DingTalk), ("wecom", Format::WeCom), ("slack", Format::Slack)];
const EVENTS: [(&str, Event); 3] =
    [("failure", Event::Failure), ("timeout", Event::Timeout), ("missed", Event::Missed)];

pub(super) fn alert(node: Node, environment: Environment) -> Option<Alert> {
    let section = node.section(ALERT, "[alerts.on_call]")?;
    let events =
        section.optional("on").map(|on| Vec::from_iter(on.items().into_iter().filter_map(|item| item.choice(&EVENTS))));
    let alert = match section.optional("command") {
        Some(command) => {
            for other in ["webhook", "format", "secret"].iter().filter_map(|key| section.optional(key)) {
                other.note(Problem::new(
                    format!("an alert with `command` takes no `{}`", other.name),
                    "Make two alerts",
                ));
            }
            shell_command(command).map(|(text, folder)| Alert::command(node.name, text, folder))
        }
        None if section.is_misspelled("command") => None,
        None => webhook(&section, environment),
    };
    Some(events.into_iter().fold(alert?, Alert::on))
}

pub(super) fn with_alerts(job: Job, section: &Section, receivers: &[&str]) -> Job {
    let Some(list) = section.optional("alerts") else { return job };
    job.alerts(list.items().into_iter().filter_map(|item| {
        let name = item.text("on_call")?.trim();
        item.accept(if receivers.contains(&name) { Ok(name) } else { Err(document::unknown("alert", name, receivers)) })
    }))
}

fn webhook(section: &Section, environment: Environment) -> Option<Alert> {
    let secret_text = |node: Node| {
        let text = node.text("${ALERT_URL}")?.trim();
        match node.accept(document::referenced_value(text, environment))? {
            None if text.contains("${") => node.refuse(
                format!("`{}` has \"${{...}}\" in a part of it", node.name),
                "Take all of it from the environment",
            ),
            value => Some(value.unwrap_or_else(|| text.to_owned())),
        }
    };
    let format = section.optional("format").map_or(Some(Format::Json), |node| node.choice(&FORMATS));
    let secret = section.optional("secret").and_then(secret_text);
    let node = section.required("webhook", "webhook = \"https://...\", or `command`")?;
    let alert = Alert::webhook(section.node.name, &secret_text(node)?, format?, secret.as_deref());
    node.accept(alert.map_err(|error| problem(&error.to_string())))
}
