variable "cluster_exists" {
  description = "Set to true, and apply again, once the first boot has formed the cluster."
  type        = bool
  default     = false
}

variable "ami" {
  description = "An image with cloud-init, containerd, the kubelet and kubeadm 1.31 or later."
  type        = string
}

variable "vpc" {
  description = "The VPC, and its address range. Terraform must be able to reach into it."
  type        = object({ id = string, cidr = string })
}

variable "control_planes" {
  description = "By name: a subnet with a route to the image registry, and a free address in it."
  type        = map(object({ subnet_id = string, address = string }))
}
