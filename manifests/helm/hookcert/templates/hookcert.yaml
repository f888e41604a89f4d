{{- if .Values.secret }}
{{- include "hookcert.resources" (dict "chart" .) }}
{{- else if .Chart.IsRoot }}
{{- fail "hookcert: set `secret`, `services` and the targets, as in --set secret=webhook-tls,services={webhook},validating={shop}" }}
{{- end }}
