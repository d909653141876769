# Terraform drops a misspelt attribute when it converts an object. So a variable that has objects in
# it is `any` here, and the provider checks it against its type, which the module's reference shows.

variable "cluster_name" {
  description = "The cluster's name in kubeconfigs and in kubeadm's configuration."
  type        = string
  nullable    = false

  validation {
    condition     = trimspace(var.cluster_name) != ""
    error_message = "The name is empty; give one such as \"prod\"."
  }
}

variable "endpoint" {
  description = "Where clients reach the API: a host, or a host and port (default 6443). A URL needs its port. May be unknown until apply."
  type        = string
  nullable    = false
}

variable "control_planes" {
  description = "Control-plane nodes by name. The first of `addresses` is the IP address that the node advertises, and all go into its certificates. With `issue_on_node`, put further names into `extra_sans`. `base_config`, `extra_files` and `file_modes` add to its [user-data](user-data.md#your-own-configuration). `kubelet_extra_args`, `labels` and `taints` [configure its kubelet](cluster-module.md#the-endpoint-and-the-nodes)."
  type        = any
  nullable    = false
}

variable "workers" {
  description = "Workers by name, in the form of `control_planes`. `addresses` may be empty."
  type        = any
  default     = {}
  nullable    = false
}

variable "worker_pools" {
  description = "[Autoscaled groups](cluster-module.md#worker-pools) by name. Each gets one user-data, with a bootstrap token, for any number of nodes. Needs `deliver_ca_keys`."
  type        = any
  default     = {}
  nullable    = false
}

variable "init_node" {
  description = "The control plane that runs `kubeadm init` and gets `super-admin.conf`. Set it to `null` once the cluster exists, so that a replaced VM joins instead of founding a second cluster. With `keys_on_nodes` it may stay set."
  type        = string
}

variable "deliver_ca_keys" {
  description = "Put the CA keys on the control planes, so that the cluster can sign certificate requests, as pools need. Without `keys_on_nodes`, that puts them into user-data. If this is off, so is the cluster's signer, and Terraform renews the kubelets' certificates too."
  type        = bool
  default     = false
  nullable    = false
}

variable "issue_on_node" {
  description = "For [addresses that are known only after boot](user-data.md#addresses-that-are-known-only-after-boot). The control planes get the CAs with their keys, and kubeadm issues and renews their other certificates. It is refused with `keys_on_nodes`."
  type        = bool
  default     = false
  nullable    = false
}

variable "files_revision" {
  description = "Moves the nodes' kubeadm files to this [revision](installing.md#the-nodes-kubeadm-files), which changes every node's user-data. Left unset, a cluster keeps the revision that it has, and a new one gets the latest."
  type        = number
  default     = null

  validation {
    condition     = var.files_revision == null ? true : contains(range(1, local.latest_files_revision + 1), var.files_revision)
    error_message = "The revisions go from 1 to ${local.latest_files_revision}; choose one, or leave it unset to keep the cluster's own."
  }
}

variable "extra_sans" {
  description = "More names and addresses for the API servers' certificates."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "service_cidrs" {
  description = "The service range, or two for dual-stack. Default: the installer's, `10.96.0.0/12` for kubeadm and `10.233.0.0/18` for Kubespray."
  type        = list(string)
  default     = null
}

variable "pod_cidrs" {
  description = "The pod range, or two for dual-stack, if the network plugin needs kubeadm to know it."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "cluster_domain" {
  description = "The cluster's DNS domain."
  type        = string
  default     = "cluster.local"
  nullable    = false
}

variable "api_port" {
  description = "The port on which each API server listens, whatever the endpoint's is."
  type        = number
  default     = 6443
  nullable    = false
}

variable "key_algorithm" {
  description = "The algorithm of every certificate's key. A change reissues the leaves; CAs take it up at their next rotation. Default `ECDSA-P256`."
  type        = string
  default     = null

  validation {
    condition     = var.key_algorithm == null ? true : upper(trimspace(var.key_algorithm)) != "ED25519"
    error_message = "kubeadm refuses to load Ed25519 keys; use ECDSA-P256 or RSA-2048."
  }

  validation {
    condition     = !can(regex("(?i)rsa.*aws", "${var.key_algorithm} ${var.platform}")) || var.issue_on_node || var.keys_on_nodes
    error_message = "A control plane's RSA keys do not fit AWS's 16,384 bytes of user-data; use ECDSA-P256, or set keys_on_nodes or issue_on_node."
  }
}

variable "validity_period" {
  description = "The life of every certificate but the CAs'. Default `365d`."
  type        = string
  default     = null
}

variable "early_renewal" {
  description = "Renew a certificate, other than a CA's, when this much life is left. Default: a third of the life."
  type        = string
  default     = null
}

variable "format" {
  description = "`cloud-init` (default), `ignition` or `shell`."
  type        = string
  default     = null
}

variable "platform" {
  description = "The cloud whose encoding and size limit apply: `aws`, `azure`, `gcp`, `openstack`, `hetzner` or `digitalocean`."
  type        = string
  default     = null
}

variable "kubernetes_version" {
  description = "kubeadm's `kubernetesVersion`, such as `v1.34.3`. Without it, `kubeadm init` looks up the latest patch of its own release."
  type        = string
  default     = null
}

variable "kubelet_extra_args" {
  description = "More flags for every kubelet, without dashes."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "node_registration" {
  description = "More fields for every node's `nodeRegistration`, such as `criSocket`."
  type        = any
  default     = {}
  nullable    = false
}

variable "kubelet_configuration" {
  description = "More fields for the `KubeletConfiguration` that `kubeadm init` publishes for [every kubelet](cluster-module.md#kubeadms-settings), such as `maxPods`."
  type        = any
  default     = {}
  nullable    = false
}

variable "kube_proxy_configuration" {
  description = "More fields for the `KubeProxyConfiguration` that `kubeadm init` publishes, such as `mode`."
  type        = any
  default     = {}
  nullable    = false
}

variable "cluster_configuration" {
  description = "[More fields](cluster-module.md#kubeadms-settings) for kubeadm's `ClusterConfiguration` (v1beta4). One that must agree with the certificates is refused, with the variable to use."
  type        = any
  default     = {}
  nullable    = false
}
