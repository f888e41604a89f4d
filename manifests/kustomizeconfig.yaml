# Makes namePrefix and nameSuffix rename the objects in hookcert's arguments and RBAC too.
nameReference:
  - kind: MutatingWebhookConfiguration
    fieldSpecs: &cluster-scoped
      - &job {kind: Job, path: spec/template/spec/containers/args}
      - &cron-job {kind: CronJob, path: spec/jobTemplate/spec/template/spec/containers/args}
      - {kind: ClusterRole, path: rules/resourceNames}
  - kind: ValidatingWebhookConfiguration
    fieldSpecs: *cluster-scoped
  - kind: Secret
    version: v1
    fieldSpecs: &namespaced
      - *job
      - *cron-job
      - &role {kind: Role, path: rules/resourceNames}
  - kind: Deployment
    fieldSpecs: *namespaced
  - kind: StatefulSet
    fieldSpecs: *namespaced
  - kind: DaemonSet
    fieldSpecs: *namespaced
  - kind: Service
    version: v1
    fieldSpecs:
      - *job
      - *cron-job
      - *role
      - {kind: CustomResourceDefinition, path: spec/conversion/webhook/clientConfig/service/name}
