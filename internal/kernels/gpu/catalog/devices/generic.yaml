# What a device with no description of its own is taken to be, under each target.
# The tensor cores of generic-cuda are used only if its capability comes from elsewhere, such as the driver.
- {name: generic-cuda, multiprocessors: 48, lanes: 5120, gigahertz: 1.6, memory_gbs: 450, l2_mib: 4, l2_gbs: 1500,
   link_gbs: 12, launch_us: 2, transfer_us: 8, latency_us: 0.4, dot: true, tensor: {f16: 60, tf32: 30, i8: 160}}
- {name: generic-opencl, lanes: 768, gigahertz: 1.2, memory_gbs: 50, link_gbs: 8, launch_us: 8, transfer_us: 30, latency_us: 0.5}
