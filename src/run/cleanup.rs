//! Deleting the Secrets that hookcert created, and no others.

use anyhow::{Context, Result};

use super::Run;
use crate::plan::{Assessment, Finding, Object, State};
use crate::report::{Change, Verb};
use crate::spec::{Namespaced, Signer};

impl Run<'_> {
    pub(super) async fn cleanup(&mut self) -> Result<()> {
        let secrets = match &self.spec.signer {
            Signer::Own(ca) => vec![&self.spec.secret, ca],
            Signer::Issuer(_) | Signer::OneTime => vec![&self.spec.secret],
            Signer::Nobody => vec![],
        };
        for id in secrets {
            let object = Object::secret(id);
            let left_alone = self.delete_if_ours(id).await.with_context(|| format!("cannot delete {object}"))?;
            if left_alone.is_none() {
                self.record(Change { object: object.clone(), verb: Verb::Delete, finding: Finding::Unwanted });
            }
            self.report.objects.push(Assessment::new(object, State::Skipped, left_alone));
        }
        Ok(())
    }

    /// Returns the reason if there was nothing to delete.
    async fn delete_if_ours(&self, id: &Namespaced) -> Result<Option<Finding>> {
        loop {
            let Some(secret) = self.api.read_secret(id).await? else { return Ok(Some(Finding::Absent)) };
            if !secret.is_ours() {
                return Ok(Some(Finding::NotOurs));
            }
            if self.report.dry_run {
                return Ok(None);
            }
            match self.api.delete_secret(id, &secret.version).await {
                Err(error) if error.is_race() => {}
                result => return Ok(result.map(|()| None)?),
            }
        }
    }
}
