//! `scan`: every server that the cluster's targets call, whoever made its certificate. It writes nothing.
//!
//! `run` lists the servers, `gather` collects the evidence on one, `verdict` decides its status, and
//! `fix` finds the command that would repair it.

mod fix;
mod gather;
mod report;
mod run;
#[cfg(test)]
mod tests;
mod verdict;

pub use report::{ScanReport, Status};
pub use run::{ScanOptions, run};
