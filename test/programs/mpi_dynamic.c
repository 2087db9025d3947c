/* mpi_dynamic SCENARIO [ARGUMENT...]
 *
 * Tests the MPI features that need a launcher after MPI_Init.  It uses nothing
 * specific to this launcher, so it also runs under mpirun and Hydra.  Rank 0
 * prints "SCENARIO ok", or "SCENARIO absent" if this MPI lacks the calls. */
#include <limits.h>
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#define CHECK(condition) check(condition, #condition, __LINE__)
#define WORLD MPI_COMM_WORLD

static int rank;
static int size;
static char **command_line;
static bool is_absent;

static void check(bool passed, const char *what, int line)
{
    if (!passed) {
        fprintf(stderr, "rank %d: line %d: %s\n", rank, line, what);
        exit(99);
    }
}

static int number_at(int index)
{
    return (int)strtol(command_line[index], NULL, 10);
}

static int attribute(int key)
{
    int *value = NULL;
    int is_set = 0;

    MPI_Comm_get_attr(WORLD, key, &value, &is_set);
    return is_set ? *value : -1;
}

/* Checks that COMM has COUNT ranks, and that all of them can communicate. */
static void check_members(MPI_Comm comm, int count)
{
    int own = 0;
    int sum = 0;

    MPI_Comm_rank(comm, &own);
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(sum == count * (count - 1) / 2);
}

static void check_and_disconnect(MPI_Comm *inter, bool is_high)
{
    int remote = 0;
    int count = 0;

    MPI_Comm_remote_size(*inter, &remote);
    MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, *inter);
    CHECK(count == remote);
    /* MPICH 5.0 hangs in a merge between hosts, even under Hydra. */
#ifdef OPEN_MPI
    MPI_Comm both;
    MPI_Comm_size(*inter, &count);
    MPI_Intercomm_merge(*inter, is_high, &both);
    check_members(both, count + remote);
    MPI_Comm_free(&both);
#endif
    MPI_Comm_disconnect(inter);
}

/* apps NUMBER: MPI_APPNUM must be NUMBER. */
static void scenario_apps(void)
{
    CHECK(attribute(MPI_APPNUM) == number_at(2));
    check_members(WORLD, size);
}

/* universe SIZE: MPI_UNIVERSE_SIZE must be SIZE. */
static void scenario_universe(void)
{
    CHECK(attribute(MPI_UNIVERSE_SIZE) == number_at(2));
}

static void scenario_names(void)
{
    char port[MPI_MAX_PORT_NAME] = "somewhere";

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == size - 1)
        CHECK(MPI_Publish_name("service", MPI_INFO_NULL, port) == MPI_SUCCESS);
    MPI_Barrier(WORLD);
    memset(port, 0, sizeof(port));
    CHECK(MPI_Lookup_name("service", MPI_INFO_NULL, port) == MPI_SUCCESS);
    CHECK(strcmp(port, "somewhere") == 0);
    MPI_Barrier(WORLD);
    if (rank == size - 1)
        CHECK(MPI_Unpublish_name("service", MPI_INFO_NULL, port) ==
              MPI_SUCCESS);
    MPI_Barrier(WORLD);
    CHECK(MPI_Lookup_name("service", MPI_INFO_NULL, port) != MPI_SUCCESS);
}

/* The odd ranks connect to a port that the even ranks accept on. */
static void scenario_connect(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm half;
    MPI_Comm inter;

    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("evens", MPI_INFO_NULL, port);
    }
    MPI_Barrier(WORLD);
    if (rank == 1)
        MPI_Lookup_name("evens", MPI_INFO_NULL, port);
    if (rank % 2)
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &inter);
    else
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, half, &inter);
    check_and_disconnect(&inter, rank % 2);
    if (rank == 0) {
        MPI_Unpublish_name("evens", MPI_INFO_NULL, port);
        MPI_Close_port(port);
    }
    MPI_Comm_free(&half);
}

/* Builds an info object from the KEY VALUE arguments, starting at FIRST. */
static MPI_Info info_from(int first)
{
    MPI_Info info;

    MPI_Info_create(&info);
    for (char **pair = command_line + first; pair[0]; pair += 2)
        MPI_Info_set(info, pair[0], pair[1]);
    return info;
}

static int spawn(char *program, char *scenario, int count, MPI_Info info,
                 MPI_Comm *inter)
{
    char *arguments[] = {scenario, "0", NULL};

    return MPI_Comm_spawn(program, arguments, count, info, size - 1, WORLD,
                          inter, MPI_ERRCODES_IGNORE);
}

/* spawn ROUNDS COUNT [KEY VALUE]...: spawns COUNT children in each round. */
static void scenario_spawn(void)
{
    MPI_Info info = info_from(4);
    char *self = realpath(command_line[0], NULL);

    for (int round = 0; round < number_at(2); round++) {
        MPI_Comm inter;
        int remote = 0;

        spawn(self, "child", number_at(3), info, &inter);
        MPI_Comm_remote_size(inter, &remote);
        CHECK(remote == number_at(3));
        check_and_disconnect(&inter, false);
    }
    free(self);
    MPI_Info_free(&info);
}

static void scenario_multiple(void)
{
    char *programs[] = {command_line[0], command_line[0]};
    char *first[] = {"child", "0", NULL};
    char *second[] = {"child", "1", NULL};
    char **arguments[] = {first, second};
    MPI_Comm inter;

    MPI_Comm_spawn_multiple(2, programs, arguments, (int[]){1, 2},
                            (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 0,
                            WORLD, &inter, MPI_ERRCODES_IGNORE);
    check_and_disconnect(&inter, false);
}

/* spawn-one SCENARIO [PROGRAM]: spawns one child that runs SCENARIO. */
static void scenario_spawn_one(void)
{
    MPI_Comm inter;

    spawn(command_line[3] ? command_line[3] : command_line[0], command_line[2],
          1, MPI_INFO_NULL, &inter);
    check_and_disconnect(&inter, false);
}

/* refused PROGRAM COUNT [KEY VALUE]...: the spawn must fail. */
static void scenario_refused(void)
{
    MPI_Info info = info_from(4);
    MPI_Comm inter;

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(spawn(command_line[2], "child", number_at(3), info, &inter) !=
          MPI_SUCCESS);
    MPI_Info_free(&info);
}

/* child APPNUM: a spawned rank, which prints its host and directory. */
static void scenario_child(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    char directory[PATH_MAX] = "";
    MPI_Comm parent;

    MPI_Comm_get_parent(&parent);
    CHECK(parent != MPI_COMM_NULL && attribute(MPI_APPNUM) == number_at(2));
    CHECK(gethostname(host, sizeof(host)) == 0 &&
          getcwd(directory, sizeof(directory)));
    printf("child %d of %d on %s in %s\n", rank, size, host, directory);
    fflush(stdout);
    check_and_disconnect(&parent, true);
}

/* A spawned rank that spawns a child of its own. */
static void scenario_nested(void)
{
    MPI_Comm parent;
    MPI_Comm inter;

    MPI_Comm_get_parent(&parent);
    spawn(command_line[0], "child", 1, MPI_INFO_NULL, &inter);
    check_and_disconnect(&inter, false);
    check_and_disconnect(&parent, true);
}

static void scenario_crash(void)
{
    raise(SIGSEGV);
}

/* The last rank dies, and the others continue without it. */
static void scenario_shrink(void)
{
#if defined(MPIX_ERR_PROC_FAILED) &&                                           \
    (!defined(OPEN_MPI) || OMPI_MAJOR_VERSION >= 5)
    MPI_Comm survivors;

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(WORLD);
    if (rank == size - 1)
        raise(SIGKILL);
    CHECK(MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, WORLD, MPI_STATUS_IGNORE) !=
          MPI_SUCCESS);
    CHECK(MPIX_Comm_shrink(WORLD, &survivors) == MPI_SUCCESS);
    check_members(survivors, size - 1);
    MPI_Comm_free(&survivors);
#else
    is_absent = true;
#endif
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
/* Creates and checks a communicator of every STRIDEth rank of WHOLE, starting
 * at FIRST. */
static void check_group(MPI_Group whole, int first, int stride, const char *tag)
{
    MPI_Group group;
    MPI_Comm comm;
    int count = 0;

    if (rank < first || (rank - first) % stride != 0)
        return;
    MPI_Group_range_incl(whole, 1, (int[][3]){{first, size - 1, stride}},
                         &group);
    MPI_Group_size(group, &count);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                               &comm);
    check_members(comm, count);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
}

/* The even and odd groups are created concurrently, and the later groups
 * overlap them. */
static void scenario_sessions(void)
{
    MPI_Session session;
    MPI_Group whole;
    int count = 0;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &whole);
    MPI_Group_rank(whole, &rank);
    MPI_Group_size(whole, &size);
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    for (int i = 0; i < count && rank == 0; i++) {
        char name[256];

        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, i,
                                 &(int){sizeof(name)}, name);
        printf("pset %s\n", name);
    }
    check_group(whole, 0, 2, "evens");
    check_group(whole, 1, 2, "odds");
    check_group(whole, 1, 1, "others");
    check_group(whole, size - 1, 1, "last");
    check_group(whole, 0, 1, "all");
    MPI_Group_free(&whole);
    MPI_Session_finalize(&session);
}
#else
static void scenario_sessions(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Finalize();
    is_absent = true;
}
#endif

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"apps", scenario_apps},           {"universe", scenario_universe},
        {"names", scenario_names},         {"connect", scenario_connect},
        {"spawn", scenario_spawn},         {"multiple", scenario_multiple},
        {"spawn-one", scenario_spawn_one}, {"refused", scenario_refused},
        {"child", scenario_child},         {"nested", scenario_nested},
        {"crash", scenario_crash},         {"shrink", scenario_shrink},
        {"sessions", scenario_sessions},
    };
    size_t chosen = 0;

    command_line = argv;
    while (strcmp(argv[1], scenarios[chosen].name) != 0)
        CHECK(++chosen < sizeof(scenarios) / sizeof(scenarios[0]));
    if (scenarios[chosen].run == scenario_sessions) {
        scenario_sessions();
    } else {
        MPI_Init(NULL, NULL);
        MPI_Comm_rank(WORLD, &rank);
        MPI_Comm_size(WORLD, &size);
        scenarios[chosen].run();
        MPI_Finalize();
    }
    if (rank == 0 && scenarios[chosen].run != scenario_child)
        printf("%s %s\n", argv[1], is_absent ? "absent" : "ok");
    return 0;
}
