# For shardpost.service. Relative paths start from this file's folder.

# One host by itself. For several, put a `ceph` section in its place.
embedded: {path: /var/lib/shardpost}
server: {http_addr: "127.0.0.1:8080"}
lmtp: {addr: "127.0.0.1:24"}
imap: {addr: "[::]:143", tls_addr: "[::]:993"}
tls: {cert_file: mail.crt, key_file: mail.key}
auth: {passwd_file: users}
admin: {socket: /run/shardpost/admin.sock}
