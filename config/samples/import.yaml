# Copies two accounts from Dovecot each night, until `cutover: true` is added. The Secret comes from:
#   kubectl create secret generic dovecot --type shardpost.io/import --from-file password
apiVersion: shardpost.io/v1alpha1
kind: Migration
metadata:
  name: from-dovecot
spec:
  cluster: mail
  window: "01:00-05:00"
  import:
    source:
      host: dovecot.example.org
      masterUser: mover
    secretName: dovecot
    accounts: [alice@example.org, bob@example.org]
    parallel: 2
