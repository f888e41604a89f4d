//! Driving the planner against a cluster.

mod apply;
mod cleanup;
mod converge;
mod deadline;
mod job;
mod rival;
mod scan;
mod session;
mod start;

pub use job::{Job, Task};
pub use scan::{Scan, scan};
pub use start::{Ending, run};
