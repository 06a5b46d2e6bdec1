//! LIKE, for names that Rhumb lists by itself.

/// ASCII letters match in either case.
pub fn is_like(name: &[u8], pattern: &[u8]) -> bool {
    let name: Vec<char> = String::from_utf8_lossy(name).chars().collect();
    // For each length, whether that start of the name matches the pattern so far.
    let mut matches: Vec<bool> = (0..=name.len()).map(|length| length == 0).collect();
    let pattern = String::from_utf8_lossy(pattern);
    let mut pattern = pattern.chars();
    while let Some(sign) = pattern.next() {
        if sign == '%' {
            let shortest = matches.iter().position(|&is_match| is_match).unwrap_or(matches.len());
            matches[shortest..].fill(true);
            continue;
        }
        let wanted = if sign == '\\' { pattern.next().unwrap_or(sign) } else { sign };
        for (at, letter) in name.iter().enumerate().rev() {
            matches[at + 1] = matches[at] && (sign == '_' || letter.eq_ignore_ascii_case(&wanted));
        }
        matches[0] = false;
    }
    matches[name.len()]
}
