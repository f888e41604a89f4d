//! How a command differs from a plain `ensure`, as plain data. The planner knows no command.

/// What a run treats as due, what it may replace, and what it waits for. The default is `ensure`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    pub rotation: Rotation,
    pub other_managers: OtherManagers,

    pub without_leaf: WithoutLeaf,
    /// An entry that accepts the stored leaf is current, whichever other CAs it lacks.
    pub needs_only_leaf_trusted: bool,
    /// A selector that finds nothing is waited for, and not just warned of.
    pub waits_for_selector: bool,
}

/// What is treated as due although it is not, of what the run first saw. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rotation {
    #[default]
    None,
    Leaf,
    Ca,
    /// All that was trusted is revoked.
    Revoke,
}

/// What to do about the annotations of another injector or issuer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OtherManagers {
    #[default]
    Respect,
    /// Go ahead, and leave their objects' metadata alone.
    Ignore,
    /// Go ahead, and free the serving Secret from their annotations, and from an owner that would take it along.
    TakeOver,
}

/// What to do where the serving Secret holds no leaf.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WithoutLeaf {
    /// Issue one, or wait for whoever does.
    #[default]
    GetOne,
    /// Inject the Secret's CA, and wait if it has none.
    TakeCa,
    /// Inject the Secret's CA, and fail if it has none.
    DemandCa,
}
