#include "step_target.h"

#include <assert.h>
#include <string.h>

#include "plan/step_share.h"
#include "step_options.h"

enum { SLOT_COUNT = 3 };

/* A file's name is its contents, with ';' between lines, so that no real file
 * is opened. */
static int read_name(const char *path, size_t limit, struct buf *out)
{
    for (; *path; path++)
        buf_append(out, *path == ';' ? "\n" : path, 1);
    return 0;
}

/* In an empty allocation, a step starts or is refused, and never waits. */
static void request_check_share(const struct step_request *request)
{
    static char names[SLOT_COUNT][3] = {"n1", "n2", "n3"};
    struct inventory inventories[SLOT_COUNT];
    struct placement_slot slots[SLOT_COUNT];
    const struct hardware hardware = {0};
    const struct resources resources = {0};
    struct error error = {0};
    struct rank_map rank_map;

    for (int i = 0; i < SLOT_COUNT; i++) {
        inventories[i] = (struct inventory){.host = names[i],
                                            .cpus = 4 + i,
                                            .cpus_are_granted = true,
                                            .gpus = i};
        slots[i] = (struct placement_slot){i, &hardware, &resources};
    }
    struct step_share *share = step_share_create(
        (struct running_worlds){inventories, slots, SLOT_COUNT, NULL, 0},
        (struct step_demand){&request->options.plan, &request->layout,
                             &request->apps, request->options.placement.gpus},
        &rank_map, &error);
    assert(share ? rank_map.rank_count > 0 : error.status && error.hint[0]);
    for (int rank = 0; share && rank < rank_map.rank_count; rank++)
        assert(rank_map.slots[rank] >= 0 && rank_map.slots[rank] < SLOT_COUNT);
    rank_map_release(&rank_map);
    step_share_destroy(share);
}

bool run_step(const struct buf *input)
{
    struct reader reader = reader_of(input->data, input->length);
    struct step_request request = {0};

    step_request_unpack(&request, &reader);
    bool accepted = reader_finished(&reader);
    if (accepted)
        request_check_share(&request);
    step_request_release(&request);
    return accepted;
}

/* Each line of INPUT is one argument.  Pack the request into OUT, and return
 * whether there is one. */
static bool command_pack(const char *name, const struct buf *input,
                         struct buf *out)
{
    struct step_request request;
    struct step_line line = {
        .name = name, .request = &request, .read_file = read_name};
    struct strv argv = {0};

    strv_split(&argv, buf_text(input), "\n");
    step_options_read(&line, argv.items ? argv.items : (char *const[]){NULL});
    bool accepted = !line.error.status && !line.answer;
    assert(!line.error.status || line.error.text[0]);
    strv_release(&request.environment);
    if (accepted)
        step_request_pack(&request, out);
    step_request_release(&request);
    step_line_release(&line);
    strv_release(&argv);
    return accepted;
}

/* Slot 0 must accept every request that a parser makes. */
static bool command_run(const char *name, const struct buf *input)
{
    struct buf wire = {0};
    bool accepted = command_pack(name, input, &wire);
    bool is_received = accepted && run_step(&wire);

    assert(is_received == accepted);
    buf_release(&wire);
    return is_received;
}

void sample_mpirun(struct buf *input)
{
    buf_printf(input,
               "-np\n4\n--map-by\nppr:2:node:PE=2\n--hostfile\nn1 "
               "slots=2;n2:3;n3 #x\n-genv\nA=b\n--mca\nc\nd\n--stdin\n1\n"
               "a\n:\n-H\nn3:2,localhost\n-x\nE\n-n1\nb\n");
}

bool run_mpirun(const struct buf *input)
{
    command_run("mpiexec.hydra", input);
    return command_run("mpirun", input);
}

void sample_srun(struct buf *input)
{
    buf_printf(input, "-lN1-2\n--ntasks=4\n-c\n2\n-w\nn[1,2-3]\n--gres=gpu:1\n"
                      "-t\n1-2:30\n--export=ALL,A='b,c'\n-m\nplane=2\n-o\nout\n"
                      "--cpu-b=v,cores\n--cpus-per-gpu=2\na\n");
}

bool run_srun(const struct buf *input)
{
    return command_run("srun", input);
}

void sample_step(struct buf *input)
{
    struct buf command = {0};

    sample_srun(&command);
    command_pack("srun", &command, input);
    buf_release(&command);
}
