# A component for kubebuilder's scaffold, in place of config/certmanager. See docs/kubebuilder.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - webhook.yaml
  - metrics.yaml
configurations:
  - kustomizeconfig.yaml
patches:
  # The CRDs' names are not known here, so the Job finds them by this label.
  - target: {kind: CustomResourceDefinition}
    patch: |
      kind: Any
      metadata:
        name: any
        labels: {hookcert/conversion: "true"}
  # Older scaffolds ask for cert-manager's injector outside config/default.
  - target: {annotationSelector: cert-manager.io/inject-ca-from}
    patch: |
      - {op: remove, path: /metadata/annotations/cert-manager.io~1inject-ca-from}
