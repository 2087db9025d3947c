/* Turns the launcher's own options into the request of a step. */
#include "options.h"
#include "step_line.h"

/* Move the world's options and programs out of CONFIG. */
static void step_request_take(struct step_request *request,
                              struct config *config)
{
    const struct rank_request *counts = &request->options.plan.counts;

    request->options = config->world;
    request->apps = config->apps;
    config->world = (struct world_options){0};
    config->apps = (struct apps){0};
    request->apps.items[0].ranks = counts->ranks;
    /* A dry run needs no program, but a request does. */
    if (request->apps.items[0].argv.count == 0)
        strv_append(&request->apps.items[0].argv, "true");
    for (int i = 0; config->slot.local && i < request->apps.count; i++)
        app_set_hosts(&request->apps.items[i], "localhost");
    request->layout.distribution = DISTRIBUTE_SPREAD;
    request->layout.divides_slots =
        (counts->ranks_per_slot || counts->ranks_per_gpu) &&
        !counts->cpus_per_rank;
    request->label = config->job.label;
    request->report = config->report;
    request->dry_run = config->job.dry_run;
    request->json = config->json;
    request->timeout = config->timeout;
    request->grace = config->grace;
}

void step_line_read_native(struct step_line *line, char *const *argv)
{
    struct options options;

    options_parse_step(&options, argv);
    if (options.wants_help)
        line->answer = ANSWER_HELP;
    else if (options.wants_version)
        line->answer = ANSWER_VERSION;
    else
        line->error = options.config.config_error;
    step_request_take(line->request, &options.config);
    options_release(&options);
}
