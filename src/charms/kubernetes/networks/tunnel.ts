/** The VXLAN network identifier and the UDP port of the tunnel between nodes. */
export const tunnel = { id: 75, port: 4789 } as const;
