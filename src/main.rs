//! hookcert keeps a Kubernetes webhook's TLS Secret, and every `caBundle` that refers to it,
//! valid and consistent.
//!
//! Imports point one way:
//! `cli → {run, manifests} → {cluster, report} → {plan, discover} → spec → objects → pki`.

mod cli;
mod cluster;
mod discover;
#[cfg(test)]
mod fuzz;
mod manifests;
mod objects;
mod pki;
mod plan;
mod report;
mod run;
mod spec;
mod text;

fn main() -> std::process::ExitCode {
    (cli::main(std::env::args_os().collect()) as u8).into()
}
