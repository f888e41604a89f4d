//! From entries to their server: its Service, its workload, its Secret, the key names, and what
//! manages the certificate today. Pure, and the same for a cluster and for files.
//!
//! Each answer carries its evidence, and "none" and "ambiguous" are answers. Nothing here knows a
//! project by name.

mod inventory;
mod keys;
mod makers;
mod mounts;
mod rival;
mod server;
mod settings;
mod site;

pub use inventory::{Grant, Inventory, Place};
pub use keys::{is_of_ca, keys_of};
pub use makers::{Method, SERVICE_CA_REQUEST, is_certificate_role, may_inject, own_settings};
pub use mounts::{Evidence, Mount, mounts};
pub use server::{Server, servers};
pub use settings::Settings;
pub use site::{Hints, Site, survey};
