/* Makes up machines, as hwloc XML, for the tests of placement. */
#ifndef PCL_TEST_PROGRAMS_MACHINE_H
#define PCL_TEST_PROGRAMS_MACHINE_H

#include "base/buf.h"

/* SPEC is words.  The first is PACKAGESxNUMASxCORESxTHREADS, each within the
 * one before.  Each other is KIND@NUMA.SWITCH, a device behind that PCI switch
 * of that NUMA node:
 *
 *     cuda   an NVIDIA GPU, with CUDA, OpenCL and NVML entries
 *     bare   one without        amd, intel   other makers'
 *     vga    a console          eth          an Ethernet card
 *     ib     an active port     down         one that is not
 *     ib2    one on another subnet           opa, cxi     other fabrics'
 *     roce   one on Ethernet; roce2 on another subnet; roce0 with no address
 *
 * The Nth device, from 0, is at NUMA:(SWITCH + 1):N.0, so N is below 32.  GPUs
 * and ports are each numbered in the order given: "GPU-0000000N-...", "cudaN",
 * "mlx5_N".  As on x86, the second threads are numbered after all the first. */
void machine_write(const char *spec, struct buf *xml);

#endif
