# One pod and no Ceph. Reach it with `kubectl port-forward`. The users come from a Secret:
#   kubectl create secret generic trial-users --from-file=passwd=users
apiVersion: shardpost.io/v1alpha1
kind: ShardPostCluster
metadata:
  name: trial
spec:
  image: registry.example.org/shardpost:0.1.0
  storage:
    embedded: {}
  auth:
    passwdSecretName: trial-users
