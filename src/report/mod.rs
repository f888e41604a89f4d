//! What the reports of all commands share: the reasons, the warning codes and the two formats.

mod finding;
mod format;
#[cfg(test)]
mod reference;
mod warning;

pub use finding::{Finding, Reason};
pub use format::{Format, certificate, columns, json_text};
pub use warning::{Warning, WarningCode, Warnings};
