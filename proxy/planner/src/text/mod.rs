//! SQL as bytes: the one pass over a statement that the hot path pays for, and the splicing of what is sent on.

mod charset;
mod hints;
mod lexer;
mod like;
mod lines;
mod outline;
mod statement;
mod template;
mod values;

pub use charset::Charset;
pub(crate) use hints::Aim;
pub use hints::{Hints, Role};
pub use lexer::{Dialect, Flavor, Lexed};
pub use like::is_like;
pub(crate) use lines::LineFormat;
pub use statement::Statement;
pub(crate) use statement::{Kind, Span, Token};
pub(crate) use template::SessionValue;
pub(crate) use template::{Edit, Piece};
pub use template::{Outgoing, SessionValues, Target, Template, quote_name, quote_string};
