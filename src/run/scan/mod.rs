//! `scan`: every server that the cluster's targets call, whoever made its certificate. It writes nothing.

mod evidence;
mod fix;
mod judge;
mod sweep;

pub use sweep::{Scan, scan};
