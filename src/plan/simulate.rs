//! Applying a write to what was observed, as the API server would. `check` and `--dry-run` run
//! the whole loop this way, on keys that they throw away.

use super::{Bundle, Observed, Write};
use crate::spec::Spec;

impl Observed {
    pub fn apply(&mut self, spec: &Spec, write: &Write, version: String) {
        match write {
            Write::Target(injection) => {
                let Some(target) = self.targets.iter_mut().find(|target| target.id == injection.target) else { return };
                target.version = version;
                for edit in &injection.edits {
                    let Some(entry) = target.entries.iter_mut().find(|entry| entry.index == edit.index) else {
                        continue;
                    };
                    if let Some(bundle) = &edit.bundle {
                        entry.bundle = Bundle { certs: bundle.as_slice().into(), is_empty: false };
                    }
                    entry.skips_verify &= !edit.starts_verifying;
                    entry.failure_policy = edit.failure_policy.clone().or(entry.failure_policy.take());
                }
            }
            Write::Secret(write) => {
                let place = if write.slot.id == spec.secret { &mut self.serving } else { &mut self.signer };
                let secret =
                    place.get_or_insert_with(|| super::Secret { labels: write.labels.clone(), ..Default::default() });
                secret.version = version;
                secret.annotations.extend(write.annotations.clone());
                secret.data.extend(write.data.clone());
            }
            Write::Workload(restart) => {
                if let Some((_, Some(workload))) = self.workloads.iter_mut().find(|(id, _)| *id == restart.workload) {
                    (workload.version, workload.rolled_for) = (version, Some(restart.fingerprint.clone()));
                }
            }
        }
    }
}
