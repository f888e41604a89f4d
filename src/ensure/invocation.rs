//! What a command asks of a run.

use crate::pki::Span;
use crate::spec::{Policy, Spec};

/// Which loop to drive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Write until all is healthy, and has been for `hold`.
    Converge {
        hold: Span,
    },
    /// Say what converging would write.
    Simulate,
    /// Wait, writing nothing, until all is healthy.
    Watch,
    Adopt {
        dry_run: bool,
    },
    Cleanup {
        dry_run: bool,
        if_unused: bool,
    },
}

/// One command line, validated: what should exist, and which loop is to bring that about.
#[derive(Clone)]
pub struct Invocation {
    pub spec: Spec,
    pub policy: Policy,
    pub mode: Mode,
    pub timeout: Span,
    pub records_event: bool,
    /// Its exit code is taken for a verdict on the targets, so having none is worth a warning.
    pub expects_targets: bool,
}
