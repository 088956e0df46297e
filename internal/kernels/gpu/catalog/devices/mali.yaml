# Rounded from data sheets for a typical core count, not measured. Memory is shared with the CPU.
- {name: mali-g71, lanes: 96, gigahertz: 0.85, memory_gbs: 12, link_gbs: 4, launch_us: 25, transfer_us: 120, latency_us: 0.5, mali: {}}
- {name: mali-g72, lanes: 144, gigahertz: 0.8, memory_gbs: 14, link_gbs: 4, launch_us: 25, transfer_us: 120, latency_us: 0.5, mali: {images: true}}
- {name: mali-g76, lanes: 240, gigahertz: 0.72, memory_gbs: 18, link_gbs: 6, launch_us: 20, transfer_us: 100, latency_us: 0.5, dot: true, mali: {images: true}}
- {name: mali-g77, lanes: 288, gigahertz: 0.85, memory_gbs: 22, link_gbs: 8, launch_us: 15, transfer_us: 80, latency_us: 0.5, dot: true, mali: {images: true, half_columns: 2}}
# Any other Mali.
- {name: mali, lanes: 256, gigahertz: 0.85, memory_gbs: 20, link_gbs: 8, launch_us: 15, transfer_us: 80, latency_us: 0.5, dot: true, mali: {images: true}}
