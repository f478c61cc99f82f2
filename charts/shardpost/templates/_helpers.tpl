{{- define "shardpost.name" -}}
{{ .Release.Name }}-operator
{{- end }}

{{- define "shardpost.selector" -}}
app.kubernetes.io/name: shardpost-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "shardpost.labels" -}}
{{ include "shardpost.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
