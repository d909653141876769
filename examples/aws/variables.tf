variable "ami" {
  description = "An Ubuntu image with the SSM agent, openssl, containerd, the kubelet and kubeadm 1.31 or later."
  type        = string
}

variable "key_name" {
  description = "An EC2 key pair whose private key ssh finds where Terraform runs."
  type        = string
}

variable "vpc" {
  description = "The VPC, and its address range. Terraform needs no route into it."
  type        = object({ id = string, cidr = string })
}

variable "control_planes" {
  description = "By name: a subnet with a route to the image registry and to SSM, and a free address in it."
  type        = map(object({ subnet_id = string, address = string }))
}
