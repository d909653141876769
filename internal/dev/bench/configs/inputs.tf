# What both configurations are given.

variable "workers" {
  type = number
}

variable "rsa" {
  type = bool
}

variable "compact" {
  type = bool
}

variable "on_nodes" {
  type = bool
}

variable "due" {
  description = "Makes every leaf due for renewal."
  default     = false
}

locals {
  endpoint       = "api.example.com"
  control_planes = { for i in [1, 2, 3] : "cp-${i}" => "10.0.0.${i}" }
  workers        = { for i in range(var.workers) : "worker-${i}" => cidrhost("10.1.0.0/16", i + 1) }
}
