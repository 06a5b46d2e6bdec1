//! The MySQL protocol as bytes in, bytes out.
