# Two servers on pools that already exist. docs/kubernetes.md shows how to make the three Secrets.
apiVersion: shardpost.io/v1alpha1
kind: ShardPostCluster
metadata:
  name: mail
spec:
  image: registry.example.org/shardpost:0.1.0
  storage:
    ceph:
      secretName: mail-ceph
      indexPool: shardpost-index
      dataPool: shardpost-data
      systemPool: shardpost-system
  servers:
    replicas: 2
  auth:
    passwdSecretName: mail-users
  tls:
    secretName: mail-tls
