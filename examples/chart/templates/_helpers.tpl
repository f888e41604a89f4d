{{- define "shop.fullname" }}{{ .Values.fullnameOverride | default (printf "%s-shop" .Release.Name) }}{{ end }}
