//! What a conversion adds, carries over and removes, each with its evidence. Pure.

pub mod advice;
pub mod blockers;
pub mod carry;
pub mod choice;
pub mod deadlock;
pub mod groups;
mod placement;
pub mod removals;
