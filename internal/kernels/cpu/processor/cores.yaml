# One core of a typical processor for each instruction set. Only avx2, a Zen 3, is fitted to
# measurements; the others are estimates. Tuning replaces them all.
#
# gigahertz: cycles of the model core, which starts two vector multiply-adds in each.
# l1_kib, l2_kib: the core's own caches. l3_mib: what it can count on of the shared one.
# l2_gbs, outer_gbs, memory_gbs: what it streams from L2, L3 and memory.
# Weights are taken to come from memory, since a whole network's worth of others have followed them.
- {isa: go, gigahertz: 3.0, l1_kib: 32, l2_kib: 512, l3_mib: 8, l2_gbs: 80, outer_gbs: 40, memory_gbs: 20}
- {isa: sse4, gigahertz: 2.2, l1_kib: 32, l2_kib: 256, l3_mib: 4, l2_gbs: 50, outer_gbs: 25, memory_gbs: 12}
- {isa: avx2, gigahertz: 3.0, l1_kib: 32, l2_kib: 512, l3_mib: 8, l2_gbs: 90, outer_gbs: 50, memory_gbs: 22}
- {isa: avx512, gigahertz: 2.8, l1_kib: 32, l2_kib: 1024, l3_mib: 8, l2_gbs: 110, outer_gbs: 40, memory_gbs: 18}
- {isa: neon, gigahertz: 2.5, l1_kib: 64, l2_kib: 512, l3_mib: 4, l2_gbs: 50, outer_gbs: 25, memory_gbs: 15}
