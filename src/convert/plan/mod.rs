//! What a conversion adds, carries over and removes, each with its evidence. Pure.

pub mod advice;
pub mod blockers;
pub mod carry;
pub mod choice;
pub mod deadlock;
pub mod groups;
pub mod growth;
mod placement;
pub mod policy;
pub mod removals;
pub mod uncalled;
