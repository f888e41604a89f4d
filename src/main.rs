//! hookcert keeps a Kubernetes webhook's TLS Secret, and every `caBundle` that refers to it,
//! valid and consistent.
//!
//! Imports point one way: `cli → {run, manifests}`, `run → {cluster, report} → plan → spec → pki`
//! and `manifests → spec`.

mod cli;
mod cluster;
mod manifests;
mod pki;
mod plan;
mod report;
mod run;
mod spec;
mod text;

fn main() -> std::process::ExitCode {
    (cli::main(std::env::args_os().collect()) as u8).into()
}
