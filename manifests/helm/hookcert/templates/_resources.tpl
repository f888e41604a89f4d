{{/*
Everything for one server. This is the chart's only public template. A parent includes it once for
each server, with its own names:

  include "hookcert.resources" (dict "chart" .Subcharts.hookcert "secret" $secret "services" (list $service) ...)

Every key but "chart" overrides the value of that name.
*/}}
{{- define "hookcert.resources" }}
{{- if not .chart }}{{ fail "hookcert.resources needs the key \"chart\": pass .Subcharts.hookcert" }}{{ end }}
{{- $given := omit . "chart" }}
{{- range $key, $_ := $given }}
  {{- if not (hasKey $.chart.Values $key) }}{{ fail (printf "hookcert has no value named %q" $key) }}{{ end }}
{{- end }}
{{- $v := mergeOverwrite (deepCopy .chart.Values) (deepCopy $given) }}
{{- include "hookcert.validate" $v }}

{{- /* A CronJob's name has at most 52 characters, and a Job's 63. */}}
{{- $name := $v.name | default (printf "%s-hookcert" $v.secret) | replace "." "-" }}
{{- if gt (len $name) 52 }}{{ $name = printf "%s-%s" (trunc 43 $name) (sha256sum $name | trunc 8) }}{{ end }}
{{- if not (or $v.caSecret $v.issuerSecret $v.injectOnly) }}{{ $_ := set $v "caSecret" (printf "%s-ca" $v.secret) }}{{ end }}
{{- $base := dict "v" $v "release" .chart.Release "version" .chart.Chart.AppVersion "stem" $name }}
{{- $rules := include "hookcert.rules" $base | fromYaml }}
{{- $ensure := include "hookcert.arguments" $v | fromYamlArray }}
{{- $probed := $v.probe | ternary (append $ensure "--probe") $ensure }}

{{- if or $v.cronJob.enabled (eq $v.mode "job") }}
{{- include "hookcert.identity" (merge (dict "name" $name "rules" $rules) $base) }}
{{- end }}
{{- if $v.cronJob.enabled }}
{{- include "hookcert.cronJob" (merge (dict "name" $name "account" $name "args" $probed) $base) }}
{{- end }}

{{- if eq $v.mode "job" }}
  {{- /* Helm applies webhook configurations after Jobs, hence the hold. */}}
  {{- $job := printf "%s-%d" $name (int .chart.Release.Revision) }}
  {{- include "hookcert.job" (merge (dict "name" $job "account" $name "args" (append $probed "--hold=10s")) $base) }}
{{- else }}
  {{- /* Hook RBAC lasts for one phase, and must not share a name with the ordinary kind. */}}
  {{- $account := printf "%s-hook" $name }}
  {{- $before := "pre-install,pre-upgrade" }}
  {{- $after := "post-install,post-upgrade,post-rollback" }}
  {{- include "hookcert.identity" (merge (dict "name" $account "rules" $rules "hooks" (printf "%s,%s" $before $after)) $base) }}
  {{- /* With --wait, the later hook runs only once the pods are ready, and they need the Secret for that. */}}
  {{- if not $v.injectOnly }}
  {{- include "hookcert.job" (merge (dict "name" (printf "%s-pre" $name) "account" $account "hooks" $before "args" (append $ensure "--skip-missing")) $base) }}
  {{- end }}
  {{- include "hookcert.job" (merge (dict "name" (printf "%s-post" $name) "account" $account "hooks" $after "args" $probed) $base) }}
{{- end }}

{{- if and $v.cleanup (not $v.injectOnly) }}
  {{- $hook := merge (dict "name" (printf "%s-cleanup" $name) "hooks" "post-delete") $base }}
  {{- $args := concat (list "cleanup" (printf "--timeout=%ds" (int $v.timeoutSeconds))) (include "hookcert.secretArguments" $v | fromYamlArray) }}
  {{- include "hookcert.identity" (merge (dict "rules" (include "hookcert.cleanupRules" $base | fromYaml)) $hook) }}
  {{- include "hookcert.job" (merge (dict "account" $hook.name "args" $args) $hook) }}
{{- end }}
{{ end }}

{{/* What the schema cannot say, or cannot see in a parent's arguments. */}}
{{- define "hookcert.validate" }}
{{- if not .secret }}{{ fail "hookcert: set `secret` to the name of the serving Secret" }}{{ end }}
{{- if not (has .mode (list "hooks" "job")) }}{{ fail "hookcert: `mode` is hooks or job" }}{{ end }}
{{- range $key := list "services" "hosts" "mutating" "validating" "crds" "apiServices" "kinds" "restart" }}
  {{- if not (kindIs "slice" (get $ $key)) }}{{ fail (printf "hookcert: `%s` must be a list" $key) }}{{ end }}
{{- end }}
{{- range .restart }}
  {{- if not (regexMatch "^(deployment|statefulset|daemonset)/[^/]+$" .) }}
    {{- fail (printf "hookcert: write `restart` as deployment/NAME, statefulset/NAME or daemonset/NAME, not %q" .) }}
  {{- end }}
{{- end }}
{{- $hasTargets := or .mutating .validating .crds .apiServices .selector }}
{{- if not (or .services .hosts (and $hasTargets (or .injectOnly (eq .mode "job")))) }}
  {{- fail "hookcert: set `services` or `hosts` to the name that the certificate must have" }}
{{- end }}
{{- if and .probe (not $hasTargets) }}{{ fail "hookcert: `probe` needs a target" }}{{ end }}
{{- end }}
