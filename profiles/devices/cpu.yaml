# One core of a typical processor for each instruction set. Only avx2, a Zen 3, is fitted to
# measurements; the others are from their makers' published figures. Tuning replaces them all.
#
# gigahertz: cycles of the model core, which starts two vector multiply-adds in each.
# l1_kib, l2_kib: the core's own caches.
# l2_gbs, outer_gbs: what the core streams from its second cache, and from beyond.
# weights_gbs: the same for weights, which a whole network's worth of others have pushed further out.
- {isa: go, gigahertz: 3.0, l1_kib: 32, l2_kib: 512, l2_gbs: 80, outer_gbs: 40, weights_gbs: 20}
- {isa: sse4, gigahertz: 2.2, l1_kib: 32, l2_kib: 256, l2_gbs: 50, outer_gbs: 25, weights_gbs: 15}
- {isa: avx2, gigahertz: 3.0, l1_kib: 32, l2_kib: 512, l2_gbs: 80, outer_gbs: 45, weights_gbs: 22}
- {isa: avx512, gigahertz: 2.8, l1_kib: 32, l2_kib: 1024, l2_gbs: 100, outer_gbs: 35, weights_gbs: 18}
- {isa: neon, gigahertz: 2.5, l1_kib: 64, l2_kib: 512, l2_gbs: 50, outer_gbs: 25, weights_gbs: 15}
