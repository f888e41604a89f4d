{{- $name := include "shop.fullname" . }}
{{- include "hookcert.resources" (dict
  "chart" .Subcharts.hookcert
  "secret" (printf "%s-tls" $name)
  "services" (list $name)
  "validating" (list $name)
  "restart" (.Values.reloads | ternary list (list (printf "deployment/%s" $name)))) }}
