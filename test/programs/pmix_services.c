/* pmix_services SCENARIO
 *
 * A PMIx client that tests what the launcher serves besides fences.  Most
 * scenarios need four ranks or more.  Each rank that reaches the end prints
 * "RANK ok".  pmix_services.h says which file has each scenario. */
#include "pmix_services.h"

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"names", scenario_names},
        {"ranges", scenario_ranges},
        {"persistence", scenario_persistence},
        {"groups", scenario_groups},
        {"group-info", scenario_group_info},
        {"group-without-context", scenario_group_without_context},
        {"group-destruct", scenario_group_destruct},
        {"group-membership", scenario_group_membership},
        {"group-refused", scenario_group_refused},
        {"events", scenario_events},
        {"log", scenario_log},
        {"signal", scenario_signal},
        {"kill", scenario_kill},
        {"survive", scenario_survive},
        {"table", scenario_table},
        {"psets", scenario_psets},
        {"spawn", scenario_spawn},
        {"child", scenario_child},
        {"unsupported", scenario_unsupported},
        {"many-spawns", scenario_many_spawns},
        {"second-world", scenario_second_world},
        {"timeouts", scenario_timeouts},
        {"other-signal", scenario_other_signal},
        {NULL, NULL},
    };

    scenario_run(scenarios, argv[1]);
    return 0;
}
