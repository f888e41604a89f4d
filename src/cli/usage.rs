//! The error that is exit code 2.

use std::fmt;

/// Flags that cannot work, whatever the cluster holds.
#[derive(Debug)]
pub struct Usage(String);

impl<T: Into<String>> From<T> for Usage {
    fn from(message: T) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}
