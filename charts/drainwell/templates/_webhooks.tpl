{{- define "drainwell.webhookMetadata" -}}
{{- /* AKS would rewrite namespaceSelector and own it, after which Helm 4 could not upgrade. */ -}}
{{- $annotations := merge (deepCopy .Values.webhook.annotations) (dict "admissions.enforcer/disabled" "true") -}}
{{- if .Values.tls.certManager.enabled -}}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace (include "drainwell.fullname" .)) -}}
{{- end -}}
name: {{ include "drainwell.fullname" . }}
labels:
  {{- include "drainwell.labels" . | nindent 2 }}
annotations:
  {{- toYaml $annotations | nindent 2 }}
{{- end }}

{{/* The namespaces that the webhooks and the controller apply policies in, as JSON. */}}
{{- define "drainwell.namespaceSelector" -}}
{{- $chosen := .Values.webhook.namespaceSelector -}}
{{- $notOfAKS := dict "key" "kubernetes.azure.com/managedby" "operator" "NotIn" "values" (list "aks") -}}
{{- merge (dict "matchExpressions" (append ($chosen.matchExpressions | default list) $notOfAKS)) (pick $chosen "matchLabels") | toJson -}}
{{- end }}

{{/*
What all webhook entries share. Takes the root context, a path, and a test on the namespace's name.
There is no caBundle: once something else has set it, Helm cannot upgrade a chart that renders it.
*/}}
{{- define "drainwell.webhook" -}}
{{- $webhook := .root.Values.webhook -}}
{{- $byName := dict "key" "kubernetes.io/metadata.name" "operator" .operator "values" .namespaces -}}
{{- $selector := include "drainwell.namespaceSelector" .root | fromJson -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: {{ $webhook.failurePolicy }}
timeoutSeconds: {{ $webhook.timeoutSeconds }}
clientConfig:
  service:
    name: {{ include "drainwell.fullname" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
    path: {{ .path }}
    port: 443
namespaceSelector:
  {{- set $selector "matchExpressions" (prepend $selector.matchExpressions $byName) | toYaml | nindent 2 }}
{{- end }}

{{- define "drainwell.podWebhook" -}}
{{ include "drainwell.webhook" (merge (dict "path" "/mutate") .) }}
# Called again if a later webhook changes the pod, so that its sidecars are seen.
reinvocationPolicy: IfNeeded
rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: [CREATE]
    scope: Namespaced
{{- end }}
