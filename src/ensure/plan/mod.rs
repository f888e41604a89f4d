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
mod warnings;
mod write;

pub use assess::{Assessment, State};
pub use decide::Baseline;
pub use diagnose::{Diagnosis, OtherUser, Selected, diagnose, holds_our_ca};

pub use observed::{Observed, Presence, Read};
pub use pass::{Outcome, Pass};
pub use planner::{Plan, plan};
pub use probe::judge_handshake;
pub use step::{Action, Content, Step};
pub use write::Write;
