/* The scenarios of the pmix_services test client, by the file that has them,
 * and the few functions that one of those files offers to the others. */
#ifndef PCL_TEST_PROGRAMS_PMIX_SERVICES_H
#define PCL_TEST_PROGRAMS_PMIX_SERVICES_H

#include "pmix_helpers.h"

/* pmix_services_names.c */
void scenario_names(void);
void scenario_ranges(void);
void scenario_persistence(void);

/* pmix_services_groups.c */
void scenario_groups(void);
void scenario_group_info(void);
void scenario_group_without_context(void);
void scenario_group_destruct(void);
void scenario_group_membership(void);
void scenario_group_refused(void);
void scenario_timeouts(void);

/* pmix_services_events.c */
void scenario_events(void);
void scenario_log(void);

/* Registers the handler for events with CODE, and waits until every rank has
 * done so.  A scenario may call it only once. */
void event_subscribe(pmix_status_t code);

/* Waits for the next event, which must be about the job's last rank. */
void event_expect_about_last_rank(void);

/* pmix_services_control.c */
void scenario_signal(void);
void scenario_kill(void);
void scenario_survive(void);
void scenario_other_signal(void);

/* Calls PMIx_Job_control() with one target and one directive. */
pmix_status_t control_job(pmix_proc_t target, pmix_info_t order);

/* pmix_services_queries.c */
void scenario_table(void);
void scenario_psets(void);

/* Queries KEY, and destroys the value of QUALIFIER.  The answer in *VALUE is
 * valid until the next query. */
pmix_status_t try_query(const char *key, pmix_info_t qualifier,
                        pmix_value_t **value);

/* Does the same for a query that must succeed, with TEXT as the qualifier's
 * value. */
const pmix_value_t *query(const char *key, const char *qualifier,
                          const char *text);

/* pmix_services_spawn.c */
void scenario_spawn(void);
void scenario_many_spawns(void);
void scenario_second_world(void);
void scenario_child(void);

/* pmix_services_unsupported.c */
void scenario_unsupported(void);

#endif
