//! What a command asks of a run.

use crate::pki::Span;
use crate::spec::{Policy, Spec};

/// Which loop to drive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    /// Write until all is well, and has been for `hold`.
    Converge {
        hold: Span,
    },
    /// Say what converging would write.
    Simulate,
    /// Wait, writing nothing, until all is well.
    Watch,
    Cleanup {
        dry_run: bool,
        if_unused: bool,
    },
}

/// A validated command.
#[derive(Clone)]
pub struct Job {
    pub spec: Spec,
    pub policy: Policy,
    pub task: Task,
    pub timeout: Span,
    pub records_event: bool,
    /// Its exit code is taken for a verdict on the targets, so having none is worth a warning.
    pub expects_targets: bool,
}
