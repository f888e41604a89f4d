//! From what was observed to the writes that mend it, in three pure stages.
//!
//! 1. `diagnose` says what is so. It cannot fail, and knows no command.
//! 2. `decide` turns that and a `Policy` into one decision. Every reason to reissue a usable leaf
//!    is a rule in `decide/rules.rs`, and a new one goes there and nowhere else. It replaces a value
//!    only on a `proof`, and moves a leaf to another CA only if none of its `callers` would lose.
//! 3. `sequence` turns the decision into steps, each with its precondition. A `Pass` hands them out.
//!
//! All progress is read from the certificates themselves, so any run finishes what a killed one
//! began. The rules on reading, trust and order hold the no-outage guarantee together: change
//! one only with a test as strong as those in `model`. docs/design.md gives their reasons.

mod assess;
mod callers;
mod decide;
mod diagnose;

#[cfg(test)]
mod model;
mod observed;
mod pass;
mod planner;
mod probe;
mod proof;
mod refusal;
mod remember;
mod restart;
mod sequence;
mod step;
mod trust;
mod warnings;
mod write;

pub use assess::{Assessment, State};
pub use callers::{dependent_target, with_found_targets};
pub use decide::{Baseline, is_ca_proven};
pub use diagnose::{Diagnosis, Selected, diagnose, holds_our_ca};
pub use observed::{AllTargets, Observed, Presence, Question, Read};
pub use pass::{Outcome, Pass};
pub use planner::{Fingerprints, Plan, plan};
pub use probe::judge_handshake;
pub use proof::{Unproven, against_new_leaf};
pub use remember::{stale_key_text, stale_keys};
pub use step::{Action, Content, Step};
pub use write::Write;
