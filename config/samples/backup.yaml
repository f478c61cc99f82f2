# The Ceph sample with nightly backups. docs/backup.md shows how to make the Secret, and how to restore.
apiVersion: shardpost.io/v1alpha1
kind: ShardPostCluster
metadata:
  name: mail
spec:
  image: registry.example.org/shardpost:0.1.0
  storage:
    ceph:
      secretName: mail-ceph
  auth:
    passwdSecretName: mail-users
  tls:
    secretName: mail-tls
  backup:
    s3:
      endpoint: https://s3.example.org
      bucket: backups
      prefix: mail
      credentialsSecretName: mail-s3
    window: "22:00-06:00"
