apiVersion: v2
name: shardpost
description: The operator for ShardPost, a mail server on Ceph RADOS
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [mail, imap, ceph, operator]
