{{- /* A template, because Helm never upgrades what is in crds/. Kept, because deleting a CRD deletes every cluster. */}}
{{- if .Values.installCRDs }}
{{- range .Files.Get "files/crds.yaml" | splitList "\n---\n" | rest }}
{{- $crd := fromYaml . }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
