//! Mycat's lists of names: `dn$1-128, extra`.

use crate::MAX_SHARDS;
use crate::fault::quoted;

const LONGEST: usize = 16 * MAX_SHARDS as usize;

/// Numbers lose their zero padding, and a range that runs backwards gives nothing.
pub fn expand(list: &str) -> Result<Vec<String>, String> {
    let mut names = Vec::new();
    for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let Some((prefix, range)) = item.split_once('$') else {
            names.push(item.to_owned());
            continue;
        };
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (Ok(first), Ok(last)) = (first.trim().parse::<u32>(), last.trim().parse::<u32>()) else {
            return Err(format!("{} is not a name with a range", quoted(item)));
        };
        names.extend((first..=last).take(LONGEST + 1).map(|number| format!("{}{number}", prefix.trim())));
        if names.len() > LONGEST {
            return Err(format!("{} gives too many names", quoted(item)));
        }
    }
    Ok(names)
}
