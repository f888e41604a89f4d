//! The real binary against a real kube-apiserver.

mod access;
mod adoption;
mod bad_input;
mod certgen;
mod cleanup;
mod ensure;
mod faults;
mod issuer;
mod kills;
mod manifests;
mod manifests_input;
mod processes;
mod races;
mod recovery;
mod reference;
mod rotation;
mod servers;
mod support;
mod targets;
mod verdicts;
