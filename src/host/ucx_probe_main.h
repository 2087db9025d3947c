/* The process in which UCX is loaded: the launcher's own program, run again
 * under another name.  ucx_probe.h is the launcher's side.
 *
 * It writes these lines, among whatever UCX itself prints:
 *
 *     pcl absent                 alone, if UCX is not installed
 *     pcl version 1.18.0
 *     pcl transport rc_verbs/mlx5_0:1
 *     pcl listed                 and ends here, unless it is to "try"
 *     pcl address HEX            it has a worker and registered memory
 *     pcl connected              to the address that it then reads from stdin
 *     pcl failed WHAT            in place of the rest
 */
#ifndef PCL_HOST_UCX_PROBE_MAIN_H
#define PCL_HOST_UCX_PROBE_MAIN_H

#define UCX_PROBE_NAME "pcl-ucx-probe"

/* Its main().  The ARGUMENTS are "list" or "try", and the library to load. */
int ucx_probe_main(char *const *arguments);

#endif
