variable "cluster_exists" {
  description = "Set to true once the first boot has formed the cluster."
  type        = bool
  default     = false
}

variable "control_planes" {
  type    = map(string)
  default = { cp-1 = "10.0.0.11", cp-2 = "10.0.0.12", cp-3 = "10.0.0.13" }
}

variable "run_on_node" {
  description = "Runs its standard input as root on the node whose address is $1."
  type        = string
  default     = "ssh \"root@$1\" sh -s"
}

module "cluster" {
  source         = "../modules/cluster"
  cluster_name   = "prod"
  endpoint       = "api.example.com"
  control_planes = { for name, address in var.control_planes : name => { addresses = [address] } }
  init_node      = var.cluster_exists ? null : "cp-1"
}

# Stands for your VM. A VM that is made later still boots from current user-data.
resource "terraform_data" "vm" {
  for_each         = var.control_planes
  triggers_replace = module.cluster.user_data[each.key]

  lifecycle {
    ignore_changes = [triggers_replace] # on a real VM: [user_data]
  }
}

# One resource for all nodes, because Terraform would run several side by side. It stops at
# the first node that fails, which has put its old files back; the next apply tries again.
resource "terraform_data" "renew" {
  count            = var.cluster_exists ? 1 : 0
  triggers_replace = module.cluster.fingerprints
  depends_on       = [terraform_data.vm]

  provisioner "local-exec" {
    command = join(" && ", [
      for i, name in keys(var.control_planes) : "printf %s \"$SCRIPT_${i}\" | sh -c \"$RUN\" run \"$ADDRESS_${i}\""
    ])
    environment = merge(
      { RUN = var.run_on_node },
      { for i, name in keys(var.control_planes) : "ADDRESS_${i}" => var.control_planes[name] },
      { for i, name in keys(var.control_planes) : "SCRIPT_${i}" => module.cluster.renew_scripts[name] },
    )
  }
}
