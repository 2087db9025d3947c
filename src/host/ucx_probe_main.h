/* The child process that loads and tests UCX.  It is the launcher's executable,
 * run again under another name.  ucx_probe.h is the parent's side.
 *
 * The child writes these lines, among whatever UCX itself prints:
 *
 *     pcl absent                 the only line, if UCX is not installed
 *     pcl version 1.18.0
 *     pcl transport rc_verbs/mlx5_0:1
 *     pcl listed                 the last line, unless the mode is "try"
 *     pcl address HEX            a worker exists, with registered memory
 *     pcl connected              a send to the address from stdin completed
 *     pcl failed WHAT            replaces the remaining lines
 */
#ifndef PCL_HOST_UCX_PROBE_MAIN_H
#define PCL_HOST_UCX_PROBE_MAIN_H

#define UCX_PROBE_NAME "pcl-ucx-probe"

/* Run the probe process.  ARGUMENTS are "list" or "try", and then the library
 * to load. */
int ucx_probe_main(char *const *arguments);

#endif
