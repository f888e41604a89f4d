{{/* Each takes .name, .account and .args. A Job has no TTL, which would break `helm --wait`. */}}
{{- define "hookcert.job" }}
---
apiVersion: batch/v1
kind: Job
{{- include "hookcert.metadata" . }}
spec: {{- include "hookcert.jobSpec" . | nindent 2 }}
{{- end }}

{{- define "hookcert.cronJob" }}
{{- $minute := mod (printf "%s/%s" .release.Namespace .name | adler32sum) 60 }}
---
apiVersion: batch/v1
kind: CronJob
{{- include "hookcert.metadata" . }}
spec:
  schedule: {{ .v.cronJob.schedule | default (printf "%d * * * *" $minute) | toJson }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 1800
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec: {{- include "hookcert.jobSpec" . | nindent 6 }}
{{- end }}

{{- define "hookcert.jobSpec" -}}
{{- $v := .v -}}
{{- $global := $v.global | default dict -}}
{{- $registry := $global.imageRegistry | default $v.image.registry | default "" | trimSuffix "/" -}}
{{- $tagged := printf "%s:%v" (compact (list $registry $v.image.repository) | join "/") ($v.image.tag | default .version) -}}
activeDeadlineSeconds: {{ add 30 (mul 2 (int $v.timeoutSeconds)) }}
backoffLimit: 2
template:
  metadata:
    labels: {{- merge (include "hookcert.labels" . | fromYaml) ($v.podLabels | default dict) | toYaml | nindent 6 }}
    {{- with $v.podAnnotations }}
    annotations: {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    serviceAccountName: {{ toJson .account }}
    automountServiceAccountToken: true
    restartPolicy: Never
    {{- with concat ($global.imagePullSecrets | default list) ($v.image.pullSecrets | default list) }}
    imagePullSecrets:
      {{- range . }}
      - {{ kindIs "string" . | ternary (dict "name" .) . | toJson }}
      {{- end }}
    {{- end }}
    {{- range $field, $value := dict "securityContext" $v.podSecurityContext "nodeSelector" $v.nodeSelector "tolerations" $v.tolerations "affinity" $v.affinity "priorityClassName" $v.priorityClassName }}
    {{- if $value }}
    {{ $field }}: {{ toJson $value }}
    {{- end }}
    {{- end }}
    containers:
      - name: hookcert
        image: {{ compact (list $tagged $v.image.digest) | join "@" | toJson }}
        imagePullPolicy: {{ toJson $v.image.pullPolicy }}
        args: {{- toYaml .args | nindent 10 }}
        resources: {{ $v.resources | default dict | toJson }}
        securityContext: {{ $v.securityContext | default dict | toJson }}
{{- end }}
