/* Lists this host's RDMA (verbs) ports, and finds whether this process may use
 * them, including its locked-memory limit.  rdma_port.h describes a port. */
#ifndef PCL_HOST_RDMA_H
#define PCL_HOST_RDMA_H

#include "base/strv.h"
#include "host/rdma_port.h"

enum { MEMLOCK_UNLIMITED = INT32_MAX, RDMA_PORTS_MAX = 1024 };

/* The structure owns its array. */
struct rdma {
    enum rdma_state state;
    int memlock_kib;         /* limit on registered memory */
    struct rdma_port *ports; /* usable or not, in the order of their names */
    int port_count;
};

/* Return this host's RDMA state, which the caller releases.  The state is never
 * RDMA_NO_UCX_TRANSPORT, which only UCX can detect; see ucx_probe.h. */
struct rdma rdma_inspect(void);
void rdma_release(struct rdma *rdma);

/* Add a copy of PORT, unless RDMA has RDMA_PORTS_MAX ports already. */
void rdma_add_port(struct rdma *rdma, const struct rdma_port *port);

/* Return whether this host has a Slingshot NIC.  rdma_inspect() ignores the
 * verbs devices of such a host, because MPI has a fabric without them. */
bool rdma_host_has_slingshot(void);

/* Return whether any usable port has TRANSPORT. */
bool rdma_has_transport(const struct rdma *rdma, enum rdma_transport transport);

/* Return whether MPI would drive any usable port through UCX. */
bool rdma_is_for_ucx(const struct rdma *rdma);

/* Return whether Open MPI by default prefers its UCX PML because of a usable
 * port of TRANSPORT. */
bool rdma_has_open_mpi_ucx(const struct rdma *rdma,
                           enum rdma_transport transport);

/* Return whether rdma_port_is_incidental() holds for all usable ports of
 * TRANSPORT. */
bool rdma_is_incidental(const struct rdma *rdma, enum rdma_transport transport);

/* Append to NAMES the ports that UCX_NET_DEVICES should list in a job whose
 * fabric is TRANSPORT, which may be none.  Return false if the variable must
 * stay unset, because it depends on the ranks' UCX which ports it has. */
bool rdma_list_ucx_ports(const struct rdma *rdma, enum rdma_transport transport,
                         struct strv *names);

/* Return whether the locked-memory limit may be too low for RDMA. */
bool rdma_lacks_memlock(const struct rdma *rdma);

/* Return whether the limit is certainly too low for UCX over verbs. */
bool rdma_memlock_prevents_verbs(const struct rdma *rdma);

/* Return the locked-memory limit as text, such as "64 KiB" or "unlimited".  The
 * caller frees the result. */
char *rdma_format_memlock(const struct rdma *rdma);

void rdma_pack(const struct rdma *rdma, struct buf *out);

/* Unpack into RDMA, which must be zeroed.  The caller releases RDMA even if
 * READER fails. */
void rdma_unpack(struct rdma *rdma, struct reader *reader);

#endif
