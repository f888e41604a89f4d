//! The real binary against a real kube-apiserver.

mod access;
mod adoption;
mod bad_input;
mod causes;
mod certgen;
mod chart;
mod cleanup;
#[path = "../common/mod.rs"]
mod common;
mod conformance;
mod convert;
mod ensure;
mod faults;
mod flags;
mod harm;
mod issuer;
mod kills;
mod manifests;
mod order;
mod partial;
mod processes;
mod races;
mod reasons;
mod recovery;
mod reference;
mod rotation;
mod scan;
mod scan_access;
mod servers;
mod stored_format;
mod support;
mod table;
mod targets;
mod troubleshooting;
mod verdicts;
