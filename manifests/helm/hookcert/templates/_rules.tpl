{{/* The permissions of `ensure`: a YAML map from a namespace, or "*" for the cluster, to its rules. */}}
{{- define "hookcert.rules" }}
{{- $v := .v }}
{{- $home := .home }}
{{- $rules := dict }}
{{- $secrets := compact (list $v.secret $v.caSecret) }}
{{- include "hookcert.grant" (list $rules $home "" "secrets" $secrets ($v.injectOnly | ternary "get" "get update")) }}
{{- if not $v.injectOnly }}
  {{- include "hookcert.grant" (list $rules $home "" "secrets" list "create") }}
  {{- include "hookcert.grant" (list $rules $home "" "services" list "get") }}
  {{- /* OpenShift asks this of whoever takes an owner off a Secret. */}}
  {{- if $v.takeOver }}{{ include "hookcert.grant" (list $rules $home "" "secrets" (list $v.secret) "delete") }}{{ end }}
{{- end }}
{{- include "hookcert.grant" (list $rules $home "" "events" list "create") }}
{{- with $v.issuerSecret }}
  {{- include "hookcert.grant" (list $rules (contains "/" . | ternary (dir .) $home) "" "secrets" (list (base .)) "get") }}
{{- end }}

{{- include "hookcert.grantTargets" (list $rules $v " patch") }}

{{- range $v.restart }}
  {{- include "hookcert.grant" (list $rules $home "apps" (printf "%ss" (dir . | lower)) (list (base .)) "get patch") }}
{{- end }}
{{- if $v.probe }}
  {{- /* With no name given, the targets will name a Service, most likely beside the Secret. */}}
  {{- $services := (or $v.services $v.hosts) | empty | ternary (list "*") $v.services }}
  {{- range $v.hosts }}
    {{- $labels := splitList "." (lower .) }}
    {{- if and (eq (len $labels) 3) (eq (last $labels) "svc") }}
      {{- $services = append $services (printf "%s/%s" (index $labels 1) (first $labels)) }}
    {{- end }}
  {{- end }}
  {{- range $services }}
    {{- $namespace := contains "/" . | ternary (dir .) $home }}
    {{- include "hookcert.grant" (list $rules $namespace "" "services" (without (list (base .)) "*") "get") }}
    {{- include "hookcert.grant" (list $rules $namespace "discovery.k8s.io" "endpointslices" list "list") }}
  {{- end }}
{{- end }}
{{- toYaml $rules }}
{{- end }}

{{- define "hookcert.cleanupRules" }}
{{- $rules := dict }}
{{- include "hookcert.grant" (list $rules .home "" "secrets" (compact (list .v.secret .v.caSecret)) "get delete") }}
{{- include "hookcert.grant" (list $rules .home "" "events" list "create") }}
{{- include "hookcert.grantTargets" (list $rules .v "") }}
{{- toYaml $rules }}
{{- end }}

{{/* Adds the permission to read the targets. Takes a list: the map, the values, and further verbs. */}}
{{- define "hookcert.grantTargets" }}
{{- $rules := index . 0 }}
{{- $v := index . 1 }}
{{- $verbs := index . 2 }}
{{- range include "hookcert.kinds" $v | fromYamlArray }}
  {{- if .names }}{{ include "hookcert.grant" (list $rules "*" .group .resource .names (print "get" $verbs)) }}{{ end }}
  {{- if .isSelected }}{{ include "hookcert.grant" (list $rules "*" .group .resource list (print "list" $verbs)) }}{{ end }}
{{- end }}
{{- end }}

{{/* The four kinds of target as a YAML list, each with its names and whether the selector looks at it. Takes the values. */}}
{{- define "hookcert.kinds" }}
{{- range list
  (list "mutating" "admissionregistration.k8s.io" "mutatingwebhookconfigurations" .mutating)
  (list "validating" "admissionregistration.k8s.io" "validatingwebhookconfigurations" .validating)
  (list "crd" "apiextensions.k8s.io" "customresourcedefinitions" .crds)
  (list "api-service" "apiregistration.k8s.io" "apiservices" .apiServices) }}
{{- $isSelected := and $.selector (or (not $.kinds) (has (first .) $.kinds)) }}
- {{ dict "group" (index . 1) "resource" (index . 2) "names" (index . 3) "isSelected" $isSelected | toJson }}
{{- end }}
{{- end }}

{{/* Adds one rule. Takes a list: the map, a namespace, a group, a resource, names and verbs. */}}
{{- define "hookcert.grant" }}
{{- $rules := index . 0 }}
{{- $rule := dict "apiGroups" (list (index . 2)) "resources" (list (index . 3)) "verbs" (splitList " " (index . 5)) }}
{{- with index . 4 }}{{ $_ := set $rule "resourceNames" . }}{{ end }}
{{- $_ := set $rules (index . 1) (append (get $rules (index . 1) | default list) $rule | uniq) }}
{{- end }}
