use std::fmt;

use super::outcome::{Form, Outcome, Widths};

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
    pub(super) fn of(form: Form, sql: &str, got: &Outcome, expected: &Outcome, widths: Widths) -> Self {
        let Some(difference) = got.difference_from(expected, widths) else { return Self::Same };
        let explanation = Self::explain(form, sql, &difference);
        if let Outcome::Failed(_) = got { Self::Refused(explanation) } else { Self::Wrong(explanation) }
    }

    pub(super) fn explain(form: Form, sql: &str, difference: &str) -> String {
        format!("{sql}\n    as {form:?}: {}", difference.replace('\n', "\n    "))
    }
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
