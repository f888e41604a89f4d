{{- define "hookcert.labels" }}
{{- $ours := dict "app.kubernetes.io/name" "hookcert" "app.kubernetes.io/component" .stem "app.kubernetes.io/instance" .release.Name "app.kubernetes.io/managed-by" .release.Service }}
{{- toYaml (merge $ours (.v.labels | default dict)) }}
{{- end }}

{{/* Takes .name, and may take .namespace ("*" for none), .annotations, .hooks and .weight. */}}
{{- define "hookcert.metadata" }}
{{- $annotations := merge dict (.annotations | default dict) (.v.annotations | default dict) }}
{{- if .hooks }}
  {{- $_ := set $annotations "helm.sh/hook" .hooks }}
  {{- $_ := set $annotations "helm.sh/hook-weight" (.weight | default "-5") }}
  {{- $_ := set $annotations "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- end }}
{{- $namespace := .namespace | default .home }}
metadata:
  name: {{ toJson .name }}
  {{- if ne $namespace "*" }}
  namespace: {{ toJson $namespace }}
  {{- end }}
  labels: {{- include "hookcert.labels" . | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
