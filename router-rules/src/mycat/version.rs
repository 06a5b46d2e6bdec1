use std::str::FromStr;

/// The Mycat that stored the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MycatVersion([u32; 4]);

impl MycatVersion {
    pub(super) fn xors_long_keys(self) -> bool {
        self >= Self([1, 6, 7, 4])
    }

    pub(super) fn hashes_text_for_mod(self) -> bool {
        self >= Self([1, 6, 7, 6])
    }
}

impl FromStr for MycatVersion {
    type Err = String;

    /// Also takes `1.6.7.4-release-20200105`, and the tag `1.6.76` for 1.6.7.6.
    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.trim().split('-').next().unwrap_or_default().split('.').map(|number| number.parse().ok());
        match numbers.collect::<Option<Vec<u32>>>().as_deref() {
            Some(&[1, minor]) => Ok(Self([1, minor, 0, 0])),
            Some(&[1, minor, joined @ 10..=99]) => Ok(Self([1, minor, joined / 10, joined % 10])),
            Some(&[1, 6, 7]) => Err("1.6.7.3 and 1.6.7.4 place rows differently, so give all four numbers".to_owned()),
            Some(&[1, minor, patch]) => Ok(Self([1, minor, patch, 0])),
            Some(&[1, minor, patch, build]) => Ok(Self([1, minor, patch, build])),
            _ => Err("write a version of Mycat 1, such as 1.6.7.4".to_owned()),
        }
    }
}
