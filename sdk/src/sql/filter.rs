//! Makes a user's condition safe to put in parentheses beside the paging condition.
//!
//! Were it able to close those parentheses or to comment out what follows, rows would repeat for ever or be skipped.

use mysql_async::Params;

use super::Sql;
use super::tokens::{self, Kind};
use crate::Error;

/// `condition` without its comments and with `?` for every parameter, or why it does not stand on its own.
///
/// `of_run` gives what a name stands for if `parameters` lack it.
pub(crate) fn self_contained(
    condition: &str,
    parameters: &Params,
    sql_mode: &str,
    of_run: &dyn Fn(&str) -> Option<Sql>,
) -> Result<Sql, Error> {
    let fault = |reason: &str| Error::Filter(reason.to_owned());
    let positional = if let Params::Positional(values) = parameters { values.as_slice() } else { &[] };
    let (mut sql, mut marks) = (Sql::default(), 0);
    for token in tokens::read(condition, sql_mode).map_err(Error::Filter)? {
        if token.kind == Kind::Name {
            let name = &token.text[1..];
            let given = if let Params::Named(values) = parameters { values.get(name.as_bytes()) } else { None };
            sql = sql.then(given.map(|value| Sql::new("?", [value.clone()])).or_else(|| of_run(name)).ok_or_else(
                || {
                    fault(&format!(
                        "has no value for :{name}; give it as a parameter, or name a column without a colon"
                    ))
                },
            )?);
            continue;
        } else if token.is(&[";"]) {
            return Err(fault("has a `;`; give one condition, as it would follow WHERE"));
        } else if token.is(&["?"]) {
            sql.values.extend(positional.get(marks).cloned());
            marks += 1;
        }
        token.write(&mut sql.text);
    }
    if sql.text.trim().is_empty() {
        Err(fault("is empty; leave it out to read every row"))
    } else if marks > 0 && matches!(parameters, Params::Named(_)) {
        Err(fault("mixes `?` and `:name` parameters; use one kind"))
    } else if marks != positional.len() {
        Err(fault(&format!("has {marks} parameter marks, and {} values were given", positional.len())))
    } else {
        Ok(sql)
    }
}

#[cfg(test)]
mod tests {
    use mysql_async::params;

    use super::*;

    fn checked(condition: &str, sql_mode: &str) -> Result<String, String> {
        self_contained(condition, &Params::Empty, sql_mode, &|_| None)
            .map(|sql| sql.text)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn keeps_quoted_text_and_drops_comments() {
        for (condition, expected) in [
            ("a = 1 -- or (\nOR b # )", "a = 1  \nOR b  "),
            ("a /* ) ' */= 1 --", "a  = 1  "),
            ("a--1 = 2", "a--1 = 2"),
            ("a--/**/1", "a- - 1"),
            ("a---'1'", "a- - - '1'"),
            ("a-'1:x'", "a- '1:x'"),
            (r"`)?` = 'it\'s ) -- ;' OR é = 'a''):b'", r"`)?` = 'it\'s ) -- ;' OR é = 'a''):b'"),
        ] {
            assert_eq!(checked(condition, "").as_deref(), Ok(expected));
        }
    }

    #[test]
    fn refuses_what_could_reach_outside() {
        for (condition, reason) in [
            ("1) OR (1", "closes nothing"),
            ("(1", "`(` that is never closed"),
            ("a = 'x", "' that is never closed"),
            (r"a = 'x\", "' that is never closed"),
            ("1 /*/", "comment that is never closed"),
            ("1 /*! ) OR (1 */", "executable comment"),
            ("1 /*M! ) OR (1 */", "executable comment"),
            ("1; SELECT 2", "`;`"),
            (" -- nothing", "is empty"),
            ("a = ?", "1 parameter marks, and 0 values"),
            ("a = :missing", "missing"),
        ] {
            let error = checked(condition, "").unwrap_err();
            assert!(error.contains(reason), "{condition}: {error}");
        }
    }

    #[test]
    fn reads_backslashes_as_the_session_does() {
        for (condition, sql_mode) in
            [(r"a = '\') OR (1 -- '", "NO_BACKSLASH_ESCAPES"), (r#""\") OR (1 -- ""#, "ANSI_QUOTES")]
        {
            assert_eq!(checked(condition, "").as_deref(), Ok(condition));
            assert!(checked(condition, sql_mode).unwrap_err().contains("closes nothing"));
        }
    }

    #[test]
    fn binds_named_parameters_by_position() {
        let sql =
            self_contained("a = :x OR b IN (:y_2, :x)", &params! { "x" => 1, "y_2" => 2 }, "", &|_| None).unwrap();
        assert_eq!(sql, Sql::new("a = ? OR b IN (?, ?)", [1.into(), 2.into(), 1.into()]));
        let mixed = self_contained("a = ? OR b = :b", &params! { "b" => 1 }, "", &|_| None);
        assert!(mixed.unwrap_err().to_string().contains("mixes"));
    }
}
