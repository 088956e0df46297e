# What a device with no description of its own is taken to be, under each target.
- {name: generic-cuda, lanes: 5120, gigahertz: 1.6, memory_gbs: 450, link_gbs: 12, launch_us: 2, transfer_us: 8, latency_us: 0.4, dot: true}
- {name: generic-opencl, lanes: 768, gigahertz: 1.2, memory_gbs: 50, link_gbs: 8, launch_us: 8, transfer_us: 30, latency_us: 0.5}
