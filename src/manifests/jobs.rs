//! The Job and the CronJob.

use serde_json::{Value, json};

use super::{Flavor, Install};
use crate::text::hash;

impl Install {
    pub(super) fn job(&self) -> Value {
        let spec = self.job_spec([self.arguments(), vec![format!("--hold={}", self.hold)]].concat());
        let mut job = self.batch_object("Job", spec);
        match self.flavor {
            // A finished Job that stays is never rerun, and makes an apply with a new image fail.
            Flavor::Kubectl => job["spec"]["ttlSecondsAfterFinished"] = json!(0),
            // Not PostSync, which waits for pods that in turn wait for the Secret.
            Flavor::Argocd => {
                job["metadata"]["annotations"] = json!({
                    "argocd.argoproj.io/hook": "Sync",
                    "argocd.argoproj.io/hook-delete-policy": "BeforeHookCreation",
                });
            }
        }
        job
    }

    pub(super) fn cron_job(&self) -> Value {
        let minute = hash(&self.spec.secret.to_string()) % 60; // so that installs do not all start at once
        let spec = json!({
            "schedule": format!("{minute} * * * *"),
            "concurrencyPolicy": "Forbid",
            "startingDeadlineSeconds": 1800,
            "successfulJobsHistoryLimit": 1,
            "failedJobsHistoryLimit": 1,
            "jobTemplate": {"spec": self.job_spec(self.arguments())},
        });
        self.batch_object("CronJob", spec)
    }

    fn batch_object(&self, kind: &str, spec: Value) -> Value {
        self.object("batch/v1", kind, Some(&self.spec.secret.namespace), &self.name, json!({"spec": spec}))
    }

    /// A mesh sidecar would keep the Job from ever finishing.
    pub(super) fn pod_labels(&self) -> Value {
        let mut labels = self.labels();
        labels["sidecar.istio.io/inject"] = json!("false");
        labels["kuma.io/sidecar-injection"] = json!("disabled");
        labels
    }

    fn job_spec(&self, arguments: Vec<String>) -> Value {
        let container = json!({
            "name": "hookcert",
            "image": self.image,
            "args": arguments,
            "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "500m", "memory": "64Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
        });
        json!({
            // Room for two runs. It also clears a Job whose pod can never start.
            "activeDeadlineSeconds": 2 * self.timeout.0 + 30,
            "backoffLimit": 2,
            "template": {
                "metadata": {
                    "labels": self.pod_labels(),
                    "annotations": {"linkerd.io/inject": "disabled", "consul.hashicorp.com/connect-inject": "false"},
                },
                "spec": {
                    "serviceAccountName": self.name,
                    "automountServiceAccountToken": true,
                    "restartPolicy": "Never",
                    "nodeSelector": {"kubernetes.io/os": "linux"},
                    // No runAsUser: the image names one, and OpenShift picks its own.
                    "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
                    "containers": [container],
                },
            },
        })
    }
}
