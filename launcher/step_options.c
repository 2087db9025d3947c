#include "step_options.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/job_limits.h"
#include "base/log.h"
#include "base/text.h"

bool step_options_know_tool(const char *name)
{
    return strcmp(name, "mpirun") == 0 || strcmp(name, "mpiexec") == 0 ||
           strcmp(name, "mpiexec.hydra") == 0 || strcmp(name, "srun") == 0;
}

bool step_options_parse(const char *name, char *const *argv,
                        struct step_request *request, int *status)
{
    *request = (struct step_request){.grace = -1};
    struct app *app = apps_append(&request->apps);

    if (argv[0] && text_starts_with(argv[0], "-n") &&
        text_to_int(argv[1], 1, RANKS_MAX, &app->ranks) == 0)
        argv += 2;
    *status = STATUS_LAUNCH_FAILED;
    if (!argv[0] || argv[0][0] == '-') {
        log_msg("usage: %s [-n N] program [arguments...]", name);
        return false;
    }
    if (strcmp(name, "srun") == 0 || !step_options_know_tool(name))
        request->layout.distribution = DISTRIBUTE_SPREAD;
    strv_extend(&app->argv, argv);
    strv_extend(&request->environment, environ);
    request->directory = getcwd(NULL, 0);
    step_request_count_apps(request);
    return true;
}
