//! Reading and editing a user's manifests, and printing ours.

mod account;
mod advice;
mod carry;
mod choice;
mod convert;
mod deadlock;
mod edit;
mod generate;
mod groups;
mod hindrance;
mod input;
mod install;
mod jobs;
mod obsolete;
mod placement;
mod rbac;
mod request;
mod schedule;
#[cfg(test)]
mod tests;
mod yaml;

pub use convert::convert;
pub use generate::manifests;
pub use input::Input;
pub use install::{Flavor, PodOptions, shortened};
pub use request::{Request, Unsettled};
pub use schedule::Schedule;
