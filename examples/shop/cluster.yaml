# A small web shop, and all that it needs of a cluster. README.md in this folder says how to run it.
apiVersion: keelson/v1
name: shop
provider: local
nodeGroups:
  control: { role: control-plane }
  workers: { role: worker, count: 2 }

addons:
  metrics: true # for `kubectl top`, and for the storefront's autoscaler
  loadBalancer: true # gives the ingress an address that this machine can reach
  ingress: true # serves the Ingress and the HTTPRoute

registries:
  registry.example:5000:
    ca: { file: ca.pem }
    username: { env: REGISTRY_USERNAME }
    password: { env: REGISTRY_PASSWORD }

manifests: [./base]

charts:
  shop:
    chart: ./chart
    namespace: shop
    values:
      image: registry.example:5000/shop:1
      staffPassword: { env: SHOP_STAFF_PASSWORD }
