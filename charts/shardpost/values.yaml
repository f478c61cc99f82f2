image:
  # Required: where you pushed the Dockerfile's `operator` target.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Install and upgrade the CRDs with the release. `helm uninstall` leaves them.
installCRDs: true

# Look after this namespace only, with a Role in place of the ClusterRole.
watchNamespace: ""

log:
  format: text
  level: info

resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 256Mi}

nodeSelector: {}
tolerations: []
affinity: {}
