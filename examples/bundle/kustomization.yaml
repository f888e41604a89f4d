# The example webhook with hookcert's Job. An overlay may add a namePrefix, a namespace and images.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - app.yaml
  - ../../manifests
