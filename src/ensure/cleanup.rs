//! Deleting the Secrets that hookcert created, and no others.

use crate::error::{Error, Result};

use super::converge::POLL;
use super::plan::{Assessment, Observed, State, diagnose, holds_our_ca};
use super::report::{Change, ChangeKind};
use super::session::{RunState, Session};
use crate::objects::{Namespaced, ObjectId, Secret};
use crate::report::{Finding, Reason};
use crate::spec::CaSource;

impl Session<'_> {
    pub async fn cleanup(&mut self, if_unused: bool) -> Result<()> {
        let spec = &self.invocation.spec;
        let is_in_use = if_unused && self.is_called().await?;
        let serving = (spec.ca != CaSource::None).then_some((&spec.secret, (|_| true) as fn(&Secret) -> bool));
        // Another server's serving Secret may bear this name, and our label.
        let ca = if let CaSource::Own(ca) = &spec.ca { Some((ca, holds_our_ca as _)) } else { None };
        self.report.objects.clear();
        for (id, is_meant) in serving.into_iter().chain(ca) {
            let object = ObjectId::secret(id);
            let left_alone = match is_in_use {
                true => Some(Reason::InUse.into()),
                false => self
                    .delete_if_ours(id, is_meant)
                    .await
                    .map_err(|it| it.context(format!("cannot delete {object}")))?,
            };
            if left_alone.is_none() {
                self.report.record(Change {
                    object: object.clone(),
                    kind: ChangeKind::Delete,
                    finding: Reason::Requested.with("made by hookcert"),
                });
            }
            self.report.objects.push(Assessment::new(object, State::Skipped, left_alone));
        }
        Ok(())
    }

    /// Whether an entry of a named target is this server's: by the flags, or by a name of the stored leaf.
    async fn is_called(&self) -> Result<bool> {
        let (api, spec) = (self.api, &self.invocation.spec);
        let (targets, serving) = (api.read_targets(spec).await?.0, api.read_secret(&spec.secret).await?);
        let observed = Observed { targets, serving, ..Observed::default() };
        let diagnosis = diagnose(spec, &observed, api.now());
        let (selection, leaf) = (&diagnosis.selection, diagnosis.serving.stored.as_ref());
        let is_own = |host| spec.names_hosts() || leaf.is_none_or(|leaf| leaf.covers(host));
        Ok(selection.entries().any(|entry| is_own(&entry.to.host))
            || leaf.is_some_and(|it| selection.other_served_by(it).is_some()))
    }

    /// Returns the reason if there was nothing to delete.
    async fn delete_if_ours(&mut self, id: &Namespaced, is_meant: fn(&Secret) -> bool) -> Result<Option<Finding>> {
        loop {
            let Some(secret) = self.api.read_secret(id).await? else { return Ok(Some(Reason::Absent.into())) };
            if !secret.is_ours() || !is_meant(&secret) {
                return Ok(Some(Reason::NotOurs.into()));
            }
            if self.report.dry_run {
                return Ok(None);
            }
            match self.api.delete_secret(id, &secret.metadata.version).await {
                Err(error) if error.is_race() => {
                    self.state = RunState::Retrying(Error::from(error).context(format!("cannot delete Secret {id}")))
                }
                result => return Ok(result.map(|()| None)?),
            }
            tokio::time::sleep(POLL).await;
        }
    }
}
