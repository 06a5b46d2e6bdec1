use std::fmt;

use mysql_async::ServerError;

use super::case::Statement;
use super::outcome::{Form, Outcome, Widths, contrast};

const REFUSAL: u16 = 1235;

/// Ordered from best to worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// The answer of one database, or the refusal that the case asked for.
    Same,
    /// An error that one database would not give, with nothing changed.
    Refused(String),
    Wrong(String),
}

impl Verdict {
    pub(super) fn of(form: Form, statement: &Statement, got: &Outcome, expected: &Outcome, widths: Widths) -> Self {
        let explain = |difference: String| Self::explain(form, &statement.to_string(), &difference);
        match (got.difference_from(expected, widths), got, expected) {
            (None, Outcome::Failed(error), Outcome::Failed(expected_error))
                if statement.has_row_order && is_about_rows(error) && error.message != expected_error.message =>
            {
                Self::Refused(explain(contrast(got, expected)))
            }
            (None, ..) => Self::Same,
            // An error such as a duplicate key says something false about the rows.
            (Some(difference), Outcome::Failed(error), Outcome::Wrote(..)) if error.code != REFUSAL => {
                Self::Wrong(explain(difference))
            }
            (Some(difference), Outcome::Failed(_), _) => Self::Refused(explain(difference)),
            (Some(difference), ..) => Self::Wrong(explain(difference)),
        }
    }

    pub(super) fn explain(form: Form, sql: &str, difference: &str) -> String {
        format!("{sql}\n    as {form:?}: {}", difference.replace('\n', "\n    "))
    }
}

/// Class 42 is about the statement's syntax and names.
fn is_about_rows(error: &ServerError) -> bool {
    !error.state.starts_with("42")
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Same => f.write_str("same"),
            Self::Refused(explanation) => write!(f, "REFUSED {explanation}"),
            Self::Wrong(explanation) => write!(f, "WRONG {explanation}"),
        }
    }
}

/// The verdicts of many cases, each after its origin.
#[derive(Debug)]
#[must_use = "a report fails no test until it is asserted"]
pub struct Report(pub Vec<(String, Verdict)>);

impl Report {
    #[track_caller]
    pub fn assert_all_same(&self) {
        assert!(self.refused() + self.wrong() == 0, "\n{self}");
    }

    /// Allows refusals.
    #[track_caller]
    pub fn assert_none_wrong(&self) {
        assert!(self.wrong() == 0, "\n{self}");
    }

    pub fn refused(&self) -> usize {
        self.0.iter().filter(|(_, verdict)| matches!(verdict, Verdict::Refused(_))).count()
    }

    pub fn wrong(&self) -> usize {
        self.0.iter().filter(|(_, verdict)| matches!(verdict, Verdict::Wrong(_))).count()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (origin, verdict) in self.0.iter().filter(|(_, verdict)| *verdict != Verdict::Same) {
            writeln!(f, "{origin}: {verdict}\n")?;
        }
        let (refused, wrong) = (self.refused(), self.wrong());
        write!(f, "{} same, {refused} refused, {wrong} wrong", self.0.len() - refused - wrong)
    }
}
