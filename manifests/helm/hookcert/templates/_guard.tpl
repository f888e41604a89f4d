{{/* The guard, as `hookcert manifests --guard` prints it, in the version that the cluster serves. Takes .served too. */}}
{{- define "hookcert.guard" }}
{{- $v := .v }}
{{- $version := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
  {{- if $.served.Has (print . "/MutatingAdmissionPolicy") }}{{ $version = . }}{{ end }}
{{- end }}
{{- $services := (or $v.services $v.hosts) | empty | ternary (list (print .home "/*")) list }}
{{- range $v.services }}{{ $services = append $services (contains "/" . | ternary . (print $.home "/" .)) }}{{ end }}
{{- range $v.hosts }}
  {{- $labels := splitList "." (lower .) }}
  {{- if and (eq (len $labels) 3) (eq (last $labels) "svc") }}{{ $services = append $services (print (index $labels 1) "/" (first $labels)) }}{{ end }}
{{- end }}

{{- $all := list }}
{{- $named := list }}
{{- $selected := list }}
{{- range include "hookcert.kinds" $v | fromYamlArray }}
  {{- $rule := dict "apiGroups" (list .group) "apiVersions" (list "v1") "operations" (list "CREATE" "UPDATE") "resources" (list .resource) }}
  {{- $all = append $all $rule }}
  {{- if .names }}{{ $named = append $named (merge (dict "resourceNames" (sortAlpha .names | uniq)) $rule) }}{{ end }}
  {{- if .isSelected }}{{ $selected = append $selected $rule }}{{ end }}
{{- end }}
{{- /* What a binding matches must all hold at once, so names and labels need one each. */}}
{{- $name := printf "%s.%s" .stem .home }}
{{- $bindings := dict }}
{{- if $named }}{{ $_ := set $bindings $name (dict "resourceRules" $named) }}{{ end }}
{{- if $selected }}
  {{- $labels := dict "matchExpressions" (include "hookcert.requirements" $v.selector | fromYamlArray) }}
  {{- $_ := set $bindings (print $name ".selector") (dict "resourceRules" $selected "objectSelector" $labels) }}
{{- end }}

{{- if and $version $services $bindings }}
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
{{- include "hookcert.metadata" (merge (dict "name" $name "namespace" "*") .) }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: v1, kind: Secret}
  matchConstraints:
    resourceRules: {{ toJson $all }}
  variables:
    - name: services
      expression: {{ sortAlpha $services | uniq | toJson | toJson }}
    - name: bundle
      expression: {{ printf "params.?data[?%s].orValue('')" ($v.caName | default "ca.crt" | toJson) | toJson }}
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        object.?webhooks.orValue([]).transformList(i, w,
        w.clientConfig.?service.hasValue() && size(w.clientConfig.?caBundle.orValue('')) < 256
        && variables.services.exists(s, s == w.clientConfig.?service.?namespace.orValue('') + '/' + w.clientConfig.?service.?name.orValue('')
        || s == w.clientConfig.?service.?namespace.orValue('') + '/*')
        && size(variables.bundle) >= 256,
        JSONPatch{op: 'add', path: '/webhooks/' + string(i) + '/clientConfig/caBundle', value: variables.bundle})
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        object.?spec.?conversion.?webhook.?clientConfig.?service.hasValue() && size(object.?spec.?conversion.?webhook.?clientConfig.?caBundle.orValue('')) < 256
        && variables.services.exists(s, s == object.?spec.?conversion.?webhook.?clientConfig.?service.?namespace.orValue('') + '/' + object.?spec.?conversion.?webhook.?clientConfig.?service.?name.orValue('')
        || s == object.?spec.?conversion.?webhook.?clientConfig.?service.?namespace.orValue('') + '/*')
        && size(variables.bundle) >= 256
        ? [JSONPatch{op: 'add', path: '/spec/conversion/webhook/clientConfig/caBundle', value: variables.bundle}] : []
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        !object.?spec.?insecureSkipTLSVerify.orValue(false) && object.?spec.?service.hasValue() && size(object.?spec.?caBundle.orValue('')) < 256
        && variables.services.exists(s, s == object.?spec.?service.?namespace.orValue('') + '/' + object.?spec.?service.?name.orValue('')
        || s == object.?spec.?service.?namespace.orValue('') + '/*')
        && size(variables.bundle) >= 256
        ? [JSONPatch{op: 'add', path: '/spec/caBundle', value: variables.bundle}] : []
{{- range $binding, $matches := $bindings }}
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
{{- include "hookcert.metadata" (merge (dict "name" $binding "namespace" "*") $) }}
spec:
  policyName: {{ toJson $name }}
  paramRef: {name: {{ toJson $v.secret }}, namespace: {{ toJson $.home }}, parameterNotFoundAction: Allow}
  matchResources: {{ toJson $matches }}
{{- end }}
{{- end }}
{{- end }}

{{/* A label selector as kubectl takes it, as a YAML list of `matchExpressions`. */}}
{{- define "hookcert.requirements" }}
{{- range regexFindAll "[^,(]+(\\([^)]*\\))?" . -1 }}
  {{- $text := trim . }}
  {{- $key := regexFind "[^!= ]+" $text }}
  {{- $rest := trimPrefix $key $text | nospace }}
  {{- $item := dict "key" $key "operator" (hasPrefix "!" $text | ternary "DoesNotExist" "Exists") }}
  {{- if and $rest (not (hasPrefix "!" $text)) }}
    {{- $_ := set $item "operator" (regexMatch "^(!=|notin)" $rest | ternary "NotIn" "In") }}
    {{- $_ := set $item "values" (regexReplaceAll "^(!=|==?|(not)?in\\()|\\)$" $rest "" | splitList ",") }}
  {{- end }}
- {{ toJson $item }}
{{- end }}
{{- end }}
