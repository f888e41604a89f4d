//! From what was observed to the writes that mend it, in three pure stages.
//!
//! 1. `diagnose` says what is so. It cannot fail, and knows no command.
//! 2. `decide` turns that and a `Policy` into one decision. Every reason to reissue a usable leaf
//!    is a rule in `decide/rules.rs`, and a new one goes there and nowhere else.
//! 3. `sequence` turns the decision into steps, each with its precondition. A `Pass` hands them out.
//!
//! All progress is read from the certificates themselves, so any run finishes what a killed one
//! began. The rules on reading, trust and order hold the no-outage guarantee together: change
//! one only with a test as strong as those in `model`. docs/design.md gives their reasons.

mod assess;
mod decide;
mod diagnose;
mod finding;
#[cfg(test)]
mod model;
mod observed;
mod pass;
mod planner;
mod probe;
mod refusal;
mod restart;
mod sequence;
mod step;
mod trust;
mod warn;
mod warning;
mod write;

pub use assess::{Assessment, State};
pub use decide::Baseline;
pub use diagnose::{Diagnosis, Selected, Tenant, diagnose, holds_our_ca};
pub use finding::Finding;
pub use observed::{Observed, Presence, Read};
pub use pass::{Outcome, Pass};
pub use planner::{Plan, plan};
pub use probe::{Handshake, accepted_until, judge_handshake};
pub use restart::{Restart, roll_mark};
pub use step::{Action, Content, Injection, Step};
pub use warning::Warning;
pub use write::{SecretWrite, Write};
