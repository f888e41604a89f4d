{{- /* Hooks in the shape that charts give kube-webhook-certgen: args alone, a UID of their own, few rights. */}}
{{- $name := include "shop.fullname" . }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade,post-install,post-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $metadata := dict "name" $name "annotations" $hook | toJson }}
{{- $rules := dict
  "Role" `{apiGroups: [""], resources: [secrets], verbs: [get, create]}`
  "ClusterRole" `{apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [get, update]}` }}
{{- $jobs := dict
  "pre" (printf "create --host=%[1]s,%[1]s.$(POD_NAMESPACE).svc --cert-name=tls.crt --key-name=tls.key" $name)
  "post" (printf "patch --webhook-name=%s --patch-mutating=false --patch-failure-policy=Fail" $name) }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ $metadata }}
{{- range $kind, $rule := $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ $metadata }}
rules: [{{ $rule }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace }}}]
{{- end }}
{{- range $phase, $args := $jobs }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: certgen-{{ $phase }}
  annotations: {helm.sh/hook: "{{ $phase }}-install,{{ $phase }}-upgrade", helm.sh/hook-weight: "1"}
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, runAsUser: 2000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: certgen
          image: {{ $.Values.certgenImage }}
          args: {{ printf "%s --namespace=$(POD_NAMESPACE) --secret-name=%s-tls" $args $name | splitList " " | toJson }}
          env: [{name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
          resources: {limits: {cpu: 100m, memory: 20Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}
