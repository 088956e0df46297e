# One core of each microarchitecture, and of a typical processor for each instruction set, which is
# what a named target is planned for. A fitted entry comes from `bench/run.sh fit` on such a
# processor. The others are estimates from its makers' figures. Tuning replaces them all.
#
# gigahertz: cycles of the model core, which starts two vector multiply-adds in each. A core with four pipes counts double.
# pipe_lanes: the floats that a pipe takes in a cycle. A wider vector takes several cycles.
# l1_kib, l2_kib: the core's own caches, unless the processor reports them. l3_mib: what it can count on of the shared one.
# l2_gbs, outer_gbs, memory_gbs: what it streams from L2, L3 and memory.
# bf16_dot: how many multiply-adds take as long as one bfloat16 dot product of vectors, if more than 1.
# adders: it adds in pipes of their own, and paired products were measured to gain by them.
# Weights are taken to come from memory, since a whole network's worth of others have followed them.
- {name: go, fitted: false, gigahertz: 3.0, pipe_lanes: 1, l1_kib: 32, l2_kib: 512, l3_mib: 8, l2_gbs: 80, outer_gbs: 40, memory_gbs: 20}
- {name: sse4, fitted: false, gigahertz: 2.2, pipe_lanes: 4, l1_kib: 32, l2_kib: 256, l3_mib: 4, l2_gbs: 50, outer_gbs: 25, memory_gbs: 12}
- {name: avx2, fitted: true, gigahertz: 3.0, pipe_lanes: 8, l1_kib: 32, l2_kib: 512, l3_mib: 8, l2_gbs: 90, outer_gbs: 50, memory_gbs: 22}
- {name: avx512, fitted: false, gigahertz: 2.8, pipe_lanes: 16, l1_kib: 32, l2_kib: 1024, l3_mib: 8, l2_gbs: 110, outer_gbs: 40, memory_gbs: 18}
- {name: neon, fitted: false, gigahertz: 2.5, pipe_lanes: 4, l1_kib: 64, l2_kib: 512, l3_mib: 4, l2_gbs: 50, outer_gbs: 25, memory_gbs: 15}

- {name: zen3, fitted: true, gigahertz: 3.0, pipe_lanes: 8, l1_kib: 32, l2_kib: 512, l3_mib: 8, l2_gbs: 90, outer_gbs: 50, memory_gbs: 22}
- {name: zen4, fitted: true, gigahertz: 3.7, pipe_lanes: 8, l1_kib: 32, l2_kib: 1024, l3_mib: 8, l2_gbs: 124, outer_gbs: 78, memory_gbs: 33, adders: true}
- {name: zen5, fitted: true, gigahertz: 4.15, pipe_lanes: 16, l1_kib: 48, l2_kib: 1024, l3_mib: 8, l2_gbs: 144, outer_gbs: 91, memory_gbs: 36, adders: true}
# On Sapphire Rapids in a shared virtual machine, where a core is often well short of its peak.
- {name: intel-server, fitted: true, gigahertz: 1.51, pipe_lanes: 16, l1_kib: 48, l2_kib: 2048, l3_mib: 8, l2_gbs: 25, outer_gbs: 10, memory_gbs: 8, bf16_dot: 3.5}
- {name: intel-desktop, fitted: false, gigahertz: 4.2, pipe_lanes: 8, l1_kib: 48, l2_kib: 1280, l3_mib: 12, l2_gbs: 130, outer_gbs: 60, memory_gbs: 25}
- {name: neoverse-n, fitted: false, gigahertz: 2.8, pipe_lanes: 4, l1_kib: 64, l2_kib: 1024, l3_mib: 8, l2_gbs: 60, outer_gbs: 30, memory_gbs: 18}
- {name: neoverse-v, fitted: false, gigahertz: 5.0, pipe_lanes: 4, l1_kib: 64, l2_kib: 1024, l3_mib: 8, l2_gbs: 80, outer_gbs: 38, memory_gbs: 28}
- {name: apple, fitted: false, gigahertz: 6.2, pipe_lanes: 4, l1_kib: 128, l2_kib: 2048, l3_mib: 12, l2_gbs: 85, outer_gbs: 80, memory_gbs: 55}
