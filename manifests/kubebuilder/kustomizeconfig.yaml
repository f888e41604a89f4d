# Makes namePrefix and nameSuffix rename the scaffold's objects in hookcert's arguments and RBAC too.
nameReference:
  - kind: Service
    version: v1
    fieldSpecs:
      - &job {kind: Job, path: spec/template/spec/containers/args}
      - &cron-job {kind: CronJob, path: spec/jobTemplate/spec/template/spec/containers/args}
  - kind: MutatingWebhookConfiguration
    fieldSpecs: &of-configurations [*job, *cron-job, {kind: ClusterRole, path: rules/resourceNames}]
  - kind: ValidatingWebhookConfiguration
    fieldSpecs: *of-configurations
