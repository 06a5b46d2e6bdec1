//! The names of a transaction that spans groups, and of its branches.

use std::fmt;

/// "RHM" and the version of the form below. An XA transaction with another number is someone else's.
const FORMAT: u32 = 0x5248_4D01;

/// Milliseconds since 1970, then 80 random bits. Later transactions sort last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct Id(pub u128);

impl Id {
    pub fn new() -> Result<Self, getrandom::Error> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes[6..])?;
        let now = std::time::UNIX_EPOCH.elapsed().map_or(0, |now| now.as_millis());
        Ok(Self(now << 80 | u128::from_be_bytes(bytes)))
    }

    pub fn from_column(bytes: &[u8]) -> Option<Self> {
        Some(Self(u128::from_be_bytes(bytes.try_into().ok()?)))
    }
}

/// As SQL.
impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "x'{:032x}'", self.0)
    }
}

/// It holds all that a proxy needs to finish a branch that it finds prepared.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Xid {
    pub id: Id,
    /// The group whose local transaction holds the decision.
    pub decider: String,
    /// The owner's connections, there and on the branch's own server.
    pub deciding_connection: u32,
    pub connection: u32,
}

impl Xid {
    /// From the columns of XA RECOVER. `None` unless Rhumb made it.
    pub fn recovered(format: &str, gtrid_length: &str, data: &str) -> Option<Self> {
        let (gtrid, decider) = data.split_at_checked(gtrid_length.parse().ok()?)?;
        let mut parts = gtrid.split('.').map(|part| u128::from_str_radix(part, 16).ok());
        let xid = Self {
            id: Id(parts.next()??),
            decider: decider.to_owned(),
            deciding_connection: parts.next()??.try_into().ok()?,
            connection: parts.next()??.try_into().ok()?,
        };
        (format.parse() == Ok(FORMAT) && xid.gtrid() == gtrid).then_some(xid)
    }

    fn gtrid(&self) -> String {
        format!("{:032x}.{:x}.{:x}", self.id.0, self.deciding_connection, self.connection)
    }
}

/// As SQL.
impl fmt::Display for Xid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "'{}',{},{FORMAT}", self.gtrid(), rhumb_planner::quote_string(self.decider.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DATA: &str = "0000000000000000000000000000002a.ff.10east";

    #[test]
    fn a_stored_name_keeps_its_meaning() {
        let xid = Xid::recovered("1380470017", "38", DATA).unwrap();
        assert_eq!(xid, Xid { id: Id(42), decider: "east".into(), deciding_connection: 255, connection: 16 });
        assert_eq!(xid.to_string(), "'0000000000000000000000000000002a.ff.10','east',1380470017");
    }

    #[test]
    fn other_peoples_names_are_not_read() {
        assert_eq!(Xid::recovered("1", "38", DATA), None);
        assert_eq!(Xid::recovered("1380470017", "99", DATA), None);
        assert_eq!(Xid::recovered("1380470017", "8", "2a.ff.10east"), None);
    }
}
