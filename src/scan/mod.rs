//! `scan`: every server that the cluster's targets call, whoever made its certificate. It writes nothing.
//!
//! `run` lists the servers, `gather` collects the evidence on one, `verdict` decides its status, and
//! `fix` finds the command that would repair it.

mod advice;
mod fix;
mod gather;
mod report;
mod run;
mod secrets;
mod served;
mod table;
#[cfg(test)]
mod tests;
mod verdict;

pub use gather::Probe;
pub use report::{ScanFormat, ScanReport, Status};
pub use run::{ScanOptions, run};
