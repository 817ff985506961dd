terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack" }
  }
}

variable "workers" { type = number }
variable "has_pool" { type = bool }
variable "spare_zone" { type = string }

provider "openstack" { cloud = "demo" }

resource "openstack_containerinfra_clustertemplate_v1" "k8s" {
  name                = "k8s"
  coe                 = "kubernetes"
  image               = "debian"
  flavor              = "small"
  external_network_id = "public"
  floating_ip_enabled = true
  labels              = { auto_healing_enabled = "true", kube_dashboard_enabled = "false" }
}

# No cluster uses this one, so its labels can be patched.
resource "openstack_containerinfra_clustertemplate_v1" "spare" {
  name   = "spare"
  coe    = "kubernetes"
  image  = "debian"
  labels = { availability_zone = var.spare_zone, monitoring_enabled = "false" }
}

resource "openstack_containerinfra_cluster_v1" "shop" {
  name                = "Shop_1"
  cluster_template_id = openstack_containerinfra_clustertemplate_v1.k8s.id
  master_count        = 1
  node_count          = var.workers
}

resource "openstack_containerinfra_nodegroup_v1" "pool" {
  count          = var.has_pool ? 1 : 0
  name           = "pool"
  cluster_id     = openstack_containerinfra_cluster_v1.shop.id
  node_count     = 0
  max_node_count = 3
  labels         = { auto_healing_enabled = "false" }
}

output "kubeconfig" {
  value     = openstack_containerinfra_cluster_v1.shop.kubeconfig.raw_config
  sensitive = true
}
