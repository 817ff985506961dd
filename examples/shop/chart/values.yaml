# This is the image that is built from the folder `image`.
image: ""

# The staff read the orders with this password.
staffPassword: ""

# The storefront answers for this name, and the list of orders for `orders.` and this name.
host: shop.example

front:
  minReplicas: 2
  maxReplicas: 4

# This is the Gateway of Keelson's ingress add-on. Its pods are in the same namespace.
gateway:
  name: traefik
  namespace: traefik
