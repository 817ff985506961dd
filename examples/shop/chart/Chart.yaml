apiVersion: v2
name: shop
description: A storefront that scales with its load, and a service that keeps its orders.
version: 1.0.0
