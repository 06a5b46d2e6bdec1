//! What a client asks for.

use mysql_common::constants::Command::*;

use crate::{Malformed, Reader};

#[derive(Debug, PartialEq, Eq)]
pub enum Command<'a> {
    Quit,
    InitDb(&'a [u8]),
    Query(&'a [u8]),
    Ping,
    Prepare(&'a [u8]),
    /// `arguments` is for [`crate::Bindings::read`], which needs the statement's parameter count.
    Execute {
        statement: u32,
        arguments: &'a [u8],
    },
    LongData {
        statement: u32,
        parameter: u16,
        data: &'a [u8],
    },
    Fetch {
        statement: u32,
        rows: u32,
    },
    CloseStatement(u32),
    ResetStatement(u32),
    SetOption {
        multi_statements: bool,
    },
    ResetConnection,
    /// For [`crate::Login::read_change`].
    ChangeUser(&'a [u8]),
    Statistics,
    /// The columns of `table` whose names are LIKE `pattern`, or all if that is empty.
    FieldList {
        table: &'a [u8],
        pattern: &'a [u8],
    },
    ProcessList,
    Kill(u32),
    Unknown(u8),
}

impl<'a> Command<'a> {
    pub const QUIT: u8 = COM_QUIT as u8;
    pub const INIT_DB: u8 = COM_INIT_DB as u8;
    pub const QUERY: u8 = COM_QUERY as u8;
    pub const PROCESS_LIST: u8 = COM_PROCESS_INFO as u8;
    pub const KILL: u8 = COM_PROCESS_KILL as u8;
    pub const PING: u8 = COM_PING as u8;
    pub const PREPARE: u8 = COM_STMT_PREPARE as u8;
    pub const EXECUTE: u8 = COM_STMT_EXECUTE as u8;
    pub const LONG_DATA: u8 = COM_STMT_SEND_LONG_DATA as u8;
    pub const FETCH: u8 = COM_STMT_FETCH as u8;
    pub const CLOSE_STATEMENT: u8 = COM_STMT_CLOSE as u8;
    pub const RESET_STATEMENT: u8 = COM_STMT_RESET as u8;
    pub const SET_OPTION: u8 = COM_SET_OPTION as u8;
    pub const RESET_CONNECTION: u8 = COM_RESET_CONNECTION as u8;
    pub const CHANGE_USER: u8 = COM_CHANGE_USER as u8;
    pub const STATISTICS: u8 = COM_STATISTICS as u8;
    pub const FIELD_LIST: u8 = COM_FIELD_LIST as u8;

    #[inline]
    pub fn read(payload: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(payload);
        Ok(match reader.u8()? {
            Self::QUERY => Self::Query(reader.rest()),
            Self::EXECUTE => Self::Execute { statement: reader.u32()?, arguments: reader.rest() },
            Self::QUIT => Self::Quit,
            Self::INIT_DB => Self::InitDb(reader.rest()),
            Self::PROCESS_LIST => Self::ProcessList,
            Self::KILL => Self::Kill(reader.u32()?),
            Self::PING => Self::Ping,
            Self::PREPARE => Self::Prepare(reader.rest()),
            Self::LONG_DATA => {
                Self::LongData { statement: reader.u32()?, parameter: reader.u16()?, data: reader.rest() }
            }
            Self::FETCH => Self::Fetch { statement: reader.u32()?, rows: reader.u32()? },
            Self::CLOSE_STATEMENT => Self::CloseStatement(reader.u32()?),
            Self::RESET_STATEMENT => Self::ResetStatement(reader.u32()?),
            Self::SET_OPTION => match reader.u16()? {
                option @ (0 | 1) => Self::SetOption { multi_statements: option == 0 },
                _ => Self::Unknown(Self::SET_OPTION),
            },
            Self::CHANGE_USER => Self::ChangeUser(reader.rest()),
            Self::STATISTICS => Self::Statistics,
            Self::FIELD_LIST => Self::FieldList { table: reader.terminated(), pattern: reader.terminated() },
            Self::RESET_CONNECTION => Self::ResetConnection,
            code => Self::Unknown(code),
        })
    }
}
