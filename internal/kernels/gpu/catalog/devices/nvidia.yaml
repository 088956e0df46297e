# The first entry whose words are in a device's name wins.
#
# The H200's clock, bandwidths and launch time are fitted to testdata/h200.tsv, and the H100 has the
# same but for its memory. All else is rounded from data sheets, or guessed where they are silent.
# tensor has the dense rates with 32-bit sums, in 10^12 operations a second. Hopper's are taken
# at 5/8 of the data sheet's, which only wgmma reaches.
- {name: h200, capability: 90, multiprocessors: 132, lanes: 16896, gigahertz: 1.9, memory_gbs: 3900, l2_mib: 50, l2_gbs: 9000,
   link_gbs: 40, launch_us: 0.9, transfer_us: 6, latency_us: 0.3, dot: true, tensor: {f16: 620, tf32: 310, i8: 1240}}
- {name: h100, capability: 90, multiprocessors: 132, lanes: 16896, gigahertz: 1.9, memory_gbs: 2800, l2_mib: 50, l2_gbs: 9000,
   link_gbs: 40, launch_us: 0.9, transfer_us: 6, latency_us: 0.3, dot: true, tensor: {f16: 620, tf32: 310, i8: 1240}}
- {name: a100, capability: 80, multiprocessors: 108, lanes: 6912, gigahertz: 1.41, memory_gbs: 1400, l2_mib: 40, l2_gbs: 4000,
   link_gbs: 22, launch_us: 1.5, transfer_us: 6, latency_us: 0.4, dot: true, tensor: {f16: 312, tf32: 156, i8: 624}}
- {name: a10, capability: 86, multiprocessors: 72, lanes: 9216, gigahertz: 1.7, memory_gbs: 500, l2_mib: 6, l2_gbs: 2000,
   link_gbs: 22, launch_us: 1.5, transfer_us: 6, latency_us: 0.4, dot: true, tensor: {f16: 125, tf32: 62, i8: 250}}
- {name: l4, capability: 89, multiprocessors: 58, lanes: 7424, gigahertz: 2.0, memory_gbs: 250, l2_mib: 48, l2_gbs: 1800,
   link_gbs: 22, launch_us: 1.5, transfer_us: 6, latency_us: 0.35, dot: true, tensor: {f16: 121, tf32: 60, i8: 242}}
- {name: "4090", capability: 89, multiprocessors: 128, lanes: 16384, gigahertz: 2.5, memory_gbs: 900, l2_mib: 72, l2_gbs: 5000,
   link_gbs: 22, launch_us: 1.5, transfer_us: 6, latency_us: 0.3, dot: true, tensor: {f16: 165, tf32: 83, i8: 660}}
- {name: t4, capability: 75, multiprocessors: 40, lanes: 2560, gigahertz: 1.4, memory_gbs: 260, l2_mib: 4, l2_gbs: 1100,
   link_gbs: 11, launch_us: 2, transfer_us: 8, latency_us: 0.4, dot: true, tensor: {f16: 65, i8: 130}}
# The TU116 and TU117 chips have capability 7.5 and accept mma.sync, but have no tensor cores to run it on.
- {name: gtx-1660, aliases: [gtx-1630, gtx-1650, mx450, mx550, t400, t500, t550, t600, t1000, t1200, t2000, cmp-30hx],
   capability: 75, multiprocessors: 22, lanes: 1408, gigahertz: 1.7, memory_gbs: 170, l2_mib: 1.5, l2_gbs: 600,
   link_gbs: 11, launch_us: 2, transfer_us: 8, latency_us: 0.4, dot: true}
