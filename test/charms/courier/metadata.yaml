name: courier
summary: Says in its status which version it is, and what its resource and its secret hold.
resources:
  parcel: { type: file, filename: parcel.txt }
storage:
  bag: { type: filesystem, multiple: { range: 0-2 } }
peers:
  round: courier-round
