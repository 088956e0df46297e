# Rounded from data sheets, not measured. The first entry whose word is in a device's name wins.
- {name: h100, lanes: 16896, gigahertz: 1.75, memory_gbs: 2800, link_gbs: 40, launch_us: 1.5, transfer_us: 6, latency_us: 0.35, dot: true}
- {name: a100, lanes: 6912, gigahertz: 1.41, memory_gbs: 1400, link_gbs: 22, launch_us: 1.5, transfer_us: 6, latency_us: 0.4, dot: true}
- {name: t4, lanes: 2560, gigahertz: 1.4, memory_gbs: 260, link_gbs: 11, launch_us: 2, transfer_us: 8, latency_us: 0.4, dot: true}
