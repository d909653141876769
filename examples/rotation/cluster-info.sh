#!/bin/sh
# Usage: cluster-info.sh https://api.example.com:6443 ca.crt
# Publishes the CAs in ca.crt to nodes that join.
set -eu
file=$(mktemp)
trap 'rm -f "$file"' EXIT
cat >"$file" <<END
apiVersion: v1
kind: Config
clusters:
- name: ""
  cluster:
    server: $1
    certificate-authority-data: $(base64 <"$2" | tr -d '\n')
END
kubectl --namespace=kube-public create configmap cluster-info --from-file=kubeconfig="$file" --dry-run=client --output=yaml |
  kubectl replace --filename=-
