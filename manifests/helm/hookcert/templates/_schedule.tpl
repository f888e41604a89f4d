{{/* The rarest of the usual schedules that gives each renewal two chances, as `hookcert manifests` picks it. */}}
{{- define "hookcert.schedule" }}
{{- $third := div (include "hookcert.seconds" (.v.validity | default "10y")) 3 }}
{{- $leaf := include "hookcert.seconds" (.v.renewBefore | default (print $third "s")) }}
{{- $window := min $leaf (div (include "hookcert.seconds" (.v.caValidity | default "10y")) 3) }}
{{- $schedule := "* * * * *" }}
{{- range list 2 5 10 15 30 }}
  {{- if le (mul 120 .) $window }}{{ $schedule = printf "*/%d * * * *" . }}{{ end }}
{{- end }}
{{- /* At a minute of its own, so that releases do not all start at once. */}}
{{- $hourly := printf "%d * * * *" (mod (printf "%s/%s" .home .v.secret | sha256sum | trunc 8 | printf "0x%s" | int64) 60) }}
{{- ge $window 7200 | ternary $hourly $schedule }}
{{- end }}

{{/* A duration such as "1h 30m", in seconds. `M` is a month, and `m` a minute. */}}
{{- define "hookcert.seconds" }}
{{- $units := dict "s" 1 "m" 60 "h" 3600 "d" 86400 "w" 604800 "M" 2630016 "y" 31557600 }}
{{- $sum := 0 }}
{{- range regexFindAll "[0-9]+[a-zA-Z]+" . -1 }}
  {{- $unit := regexFind "[a-zA-Z]+" . | replace "mo" "M" | trunc 1 }}
  {{- $sum = add $sum (mul (regexFind "[0-9]+" . | atoi) (get $units $unit | default 0)) }}
{{- end }}
{{- $sum }}
{{- end }}
