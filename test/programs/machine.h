/* Generates hwloc XML topologies for the placement tests. */
#ifndef PCL_TEST_PROGRAMS_MACHINE_H
#define PCL_TEST_PROGRAMS_MACHINE_H

#include "base/buf.h"

/* SPEC is a list of words.  The first is PACKAGESxNUMASxCORESxTHREADS, where
 * each count is per object of the level before.  Every other word is
 * KIND@NUMA.SWITCH, a device behind that PCI switch of that NUMA node:
 *
 *     cuda        an NVIDIA GPU with CUDA, OpenCL and NVML entries
 *     bare        an NVIDIA GPU without those entries
 *     amd, intel  a GPU of that vendor
 *     amd3        an AMD GPU with three partitions, "rsmi3N" to "rsmi3N+2"
 *     intel2      an Intel GPU with two tiles, "zeN.0" and "zeN.1"
 *     vga         a console display adapter
 *     eth         an Ethernet NIC
 *     ib, down    an InfiniBand HCA whose port is active, or down
 *     ib2         an active InfiniBand HCA on another subnet
 *     ipoib       an active InfiniBand HCA with the interface ibN
 *     planes      an active InfiniBand HCA with the management device smiN
 *     iwarp, efa  an iWARP or EFA device
 *     opa, cxi    an Omni-Path or Slingshot NIC
 *     roce        a RoCE HCA; roce2 is on another subnet; roce0 has no address
 *
 * Device N, counting from 0, has the PCI address NUMA:(SWITCH + 1):N.0, so N
 * must be below 32.  GPUs and NICs are each numbered in the order given:
 * "GPU-0000000N-...", "cudaN", "mlx5_N".  As on x86, the second hardware
 * threads are numbered after all of the first. */
void machine_write(const char *spec, struct buf *xml);

#endif
