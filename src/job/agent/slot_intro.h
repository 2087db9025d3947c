/* What a slot reports of itself when it joins the job: its inventory, and what
 * the leader needs in order to find the slots with which it can share memory.
 */
#ifndef PCL_JOB_AGENT_SLOT_INTRO_H
#define PCL_JOB_AGENT_SLOT_INTRO_H

#include "job/proto/protocol.h"
#include "task/session_dir.h"

/* Return the inventory of SLOT, whose command line is CONFIG.  The caller
 * releases it. */
struct inventory slot_intro_inventory(const struct slot *slot,
                                      const struct config *config);

/* Fill in the namespaces and the directories of JOIN, making SESSION_DIR if
 * other slots may probe it.  The caller releases JOIN's island_dirs. */
void slot_intro_locality(const struct slot *slot, const struct config *config,
                         struct session_dir *session_dir,
                         struct join_msg *join);

#endif
